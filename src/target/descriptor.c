#include "target/descriptor.h"

#include "base/file.h"
#include "base/text.h"
#include "target/proc.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

struct link_path {
    char text[64];
};

static struct link_path path_of(pid_t tid, int fd)
{
    struct link_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid, fd);
    return path;
}

char *descriptor_link(pid_t tid, int fd)
{
    char link[PATH_MAX];
    const ssize_t length = readlink(path_of(tid, fd).text, link, sizeof link);
    return length > 0 ? string_format("%.*s", (int)length, link) : NULL;
}

bool descriptor_is_open_for(pid_t tid, int fd, bool writing)
{
    struct stat link;
    return lstat(path_of(tid, fd).text, &link) == 0 && link.st_mode & (writing ? S_IWUSR : S_IRUSR);
}

bool descriptor_is_pipe(pid_t tid, int fd)
{
    struct statx file;
    return statx(AT_FDCWD, path_of(tid, fd).text, AT_STATX_DONT_SYNC, STATX_TYPE, &file) == 0 &&
           S_ISFIFO(file.stx_mode);
}

void descriptor_protocol(pid_t tid, int fd, char out[PROTOCOL_NAME_SIZE])
{
    memset(out, 0, PROTOCOL_NAME_SIZE);
    getxattr(path_of(tid, fd).text, "system.sockprotoname", out, PROTOCOL_NAME_SIZE - 1);
}

bool descriptor_is_blocking(pid_t tid, int fd)
{
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    AUTO_FREE char *info = proc_read(tid, name);
    const char *const flags = info ? strstr(info, "flags:") : NULL;
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

/* Before Linux 5.15 every type of local socket has one name. */
static bool is_listed_as_stream(pid_t tid, ino_t inode)
{
    enum { TYPE_COLUMN = 4, INODE_COLUMN = 6 };
    AUTO_FREE char *table = proc_read(tid, "net/unix");
    for (char *rest = table; rest;) {
        char *line = strsep(&rest, "\n");
        unsigned long columns[INODE_COLUMN + 1] = {0};
        strsep(&line, ":");
        for (size_t i = 1; line && i < COUNT_OF(columns); i++)
            columns[i] = strtoul(line, &line, i == INODE_COLUMN ? 10 : 16);
        if (columns[INODE_COLUMN] == inode)
            return columns[TYPE_COLUMN] == SOCK_STREAM;
    }
    return false;
}

struct socket_kind descriptor_socket(pid_t tid, int fd)
{
    char protocol[PROTOCOL_NAME_SIZE];
    struct stat file;
    if (stat(path_of(tid, fd).text, &file) != 0 || !S_ISSOCK(file.st_mode))
        return (struct socket_kind){0};
    descriptor_protocol(tid, fd, protocol);
    int type = 0;
    const bool is_stream =
        descriptor_socket_option(tid, fd, SO_TYPE, &type, sizeof type)
            ? type == SOCK_STREAM
            : strstr(protocol, "TCP") || text_equal(protocol, "UNIX-STREAM") ||
                  (text_equal(protocol, "UNIX") && is_listed_as_stream(tid, file.st_ino));
    return (struct socket_kind){true, is_stream, text_starts_with(protocol, "UNIX")};
}

bool descriptor_socket_option(pid_t tid, int fd, int option, void *value, size_t size)
{
    struct proc_status status;
    if (!proc_read_status(tid, &status))
        return false;
    /* O_EXCL asks for the thread itself (Linux 6.9), which outlives the main thread. */
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, tid, O_EXCL);
    if (process < 0)
        process = (int)syscall(SYS_pidfd_open, status.pid, 0);
    AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    return getsockopt(copy, SOL_SOCKET, option, value, &(socklen_t){(socklen_t)size}) == 0;
}
