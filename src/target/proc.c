#include "target/proc.h"

#include "base/clock.h"
#include "base/file.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { PROC_PATH_SIZE = 128, LARGEST_PROC_FILE = 1 << 30 };

struct error *proc_check_mounted(void)
{
    char self[PROC_PATH_SIZE] = {0};
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return NULL;
    return error_remedy(error_new("/proc is not mounted, or belongs to another PID namespace"),
                        "Mount it: 'mount -t proc proc /proc', or 'unshare --mount-proc'.");
}

int proc_open(pid_t id, const char *name, int flags)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return open(path, flags | O_CLOEXEC);
}

int proc_open_thread(pid_t tid, const char *name)
{
    char path[PROC_PATH_SIZE / 2];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return proc_open(tid, path, O_RDONLY);
}

/* Closes `fd`. */
static char *read_all(int fd)
{
    if (fd < 0)
        return NULL;
    char *text = NULL;
    struct error *const error = file_read_fd(fd, LARGEST_PROC_FILE, &text, NULL);
    const int errnum = error ? error->errnum : 0;
    error_destroy(error);
    close(fd);
    errno = errnum;
    return text;
}

char *proc_read(pid_t id, const char *name)
{
    return read_all(proc_open(id, name, O_RDONLY));
}

static char *executable_of_thread(pid_t tid)
{
    char link[PROC_PATH_SIZE];
    char path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    const ssize_t length = readlink(link, path, sizeof path - 1);
    if (length < 0)
        return NULL;
    path[length] = '\0';
    proc_strip_deleted(path);
    return string_copy(path);
}

char *proc_executable(pid_t pid)
{
    char *const path = executable_of_thread(pid);
    return path || errno != ENOENT ? path : executable_of_thread(proc_live_thread(pid));
}

char *proc_command_line(pid_t pid)
{
    enum { KEPT_AT_EACH_END = 2048 };
    AUTO_CLOSE int fd = proc_open(pid, "cmdline", O_RDONLY);
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    if (fd >= 0)
        error_destroy(file_read_fd(fd, LARGEST_PROC_FILE, &line, &size));
    if (!line)
        return NULL;
    /* A title is padded to the length of the arguments that it replaced. */
    while (size && (!line[size - 1] || line[size - 1] == ' '))
        line[--size] = '\0';
    for (size_t i = 0; i < size; i++)
        if (!line[i])
            line[i] = ' ';
    if (size <= 2 * KEPT_AT_EACH_END)
        return TAKE(line);
    return string_format("%.*s … %s", KEPT_AT_EACH_END, line, line + size - KEPT_AT_EACH_END);
}

uint64_t proc_namespace(pid_t id, const char *kind)
{
    char path[PROC_PATH_SIZE];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/ns/%s", id, kind);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void list_numbered_entries(const char *path, struct pid_list *out)
{
    DIR *const directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (isdigit((unsigned char)entry->d_name[0]))
            vector_push(out, id);
    }
    closedir(directory);
}

void proc_list_processes(struct pid_list *out)
{
    list_numbered_entries("/proc", out);
}

void proc_list_descriptors(pid_t id, struct pid_list *out)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/fd", id);
    list_numbered_entries(path, out);
}

void proc_list_threads(pid_t pid, struct pid_list *out)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    list_numbered_entries(path, out);
}

static void list_children_by_search(pid_t pid, struct pid_list *out)
{
    AUTO_FREE struct pid_list all = {0};
    proc_list_processes(&all);
    struct proc_status status;
    vector_for_each (other, &all)
        if (proc_read_status(*other, &status) && status.parent == pid)
            vector_push(out, *other);
}

void proc_list_children(pid_t pid, struct pid_list *out)
{
    if (access("/proc/thread-self/children", R_OK) != 0) {
        list_children_by_search(pid, out);
        return;
    }
    AUTO_FREE struct pid_list threads = {0};
    proc_list_threads(pid, &threads);
    vector_for_each (tid, &threads) {
        AUTO_FREE char *text = read_all(proc_open_thread(*tid, "children"));
        char *at = text;
        for (long child = 0; at && (child = strtol(at, &at, 10)) > 0;)
            vector_push(out, (pid_t)child);
    }
}

bool proc_read_status(pid_t id, struct proc_status *out)
{
    AUTO_FREE char *text = proc_read(id, "status");
    struct proc_status status;
    if (!text || !proc_parse_status(text, &status))
        return false;
    *out = status;
    return true;
}

bool proc_has_ended(pid_t tid)
{
    struct proc_status status;
    return !proc_read_status(tid, &status) || status.state == 'Z' || status.state == 'X';
}

uint64_t proc_auxiliary_value(pid_t id, uint64_t type)
{
    AUTO_CLOSE int fd = proc_open(id, "auxv", O_RDONLY);
    Elf64_auxv_t entries[64];
    const ssize_t size = read(fd, entries, sizeof entries);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof entries[0]; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

size_t proc_count_threads(pid_t pid)
{
    char path[32];
    struct stat folder;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    /* A folder has a link for itself, one in its parent and one in each child. */
    return stat(path, &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

bool proc_has_handler(pid_t tid, int signal)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && (status.caught >> (signal - 1) & 1);
}

bool proc_handler_is_due(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && (status.pending & ~status.blocked & status.caught);
}

static bool is_live(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.state != 'Z' && status.state != 'X';
}

pid_t proc_live_thread(pid_t pid)
{
    if (is_live(pid))
        return pid;
    AUTO_FREE struct pid_list threads = {0};
    proc_list_threads(pid, &threads);
    vector_for_each (tid, &threads)
        if (is_live(*tid))
            return *tid;
    return 0;
}

int64_t proc_start_time(pid_t pid)
{
    AUTO_FREE char *text = proc_read(pid, "stat");
    struct proc_stat stat;
    if (!text || !proc_parse_stat(text, &stat))
        return 0;
    return (int64_t)(clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
                     stat.started_ns);
}

long proc_setting(const char *path, long otherwise)
{
    AUTO_FREE char *text = read_all(open(path, O_RDONLY | O_CLOEXEC));
    char *end = text;
    const long value = text ? strtol(text, &end, 10) : 0;
    return end == text ? otherwise : value;
}
