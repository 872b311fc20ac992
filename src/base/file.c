#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct error *file_read_checked(int fd, size_t limit, const struct intake_check *check,
                                char **bytes, size_t *size)
{
    struct stat status;
    const size_t expected = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    CLEANUP(intake_deinit) struct intake intake = {limit, expected, check};
    for (;;) {
        size_t room = 0;
        TRY(intake_make_room(&intake, &room));
        const ssize_t got = read(fd, intake.bytes + intake.size, room);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "reading failed");
        intake.size += (size_t)MAX(got, 0);
    }
    intake.bytes[intake.size] = '\0';
    if (size)
        *size = intake.size;
    *bytes = (char *)TAKE(intake.bytes);
    return NULL;
}

struct error *file_read_fd(int fd, size_t limit, char **bytes, size_t *size)
{
    return file_read_checked(fd, limit, NULL, bytes, size);
}

struct error *file_read(const char *path, size_t limit, char **bytes, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    return error_wrap(file_read_fd(fd, limit, bytes, size), "cannot read %s", path);
}

int file_open_unnamed(int parent, const char *directory, mode_t mode)
{
    return access("/proc/self/fd", X_OK) == 0
               ? openat(parent, directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
               : -1;
}

bool file_link(int fd, int parent, const char *name)
{
    AUTO_FREE char *self = string_format("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, self, parent, name, AT_SYMLINK_FOLLOW) == 0;
}

static int open_place(int root, const char *path)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    if (root == AT_FDCWD)
        return open(path, (int)how.flags);
    const int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
        return fd;
    return openat(root, path + strspn(path, "/"), (int)how.flags);
}

int file_open_regular(int root, const char *path)
{
    AUTO_CLOSE int place = open_place(root, path);
    struct stat status;
    if (place < 0 || fstat(place, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    char same[32];
    snprintf(same, sizeof same, "/proc/self/fd/%d", place);
    return open(same, O_RDONLY | O_CLOEXEC);
}

/* The C library's `setgroups` would change every thread. */
int file_open_regular_as(int root, const char *path, uid_t user, gid_t group)
{
    if (geteuid() != 0 || user == 0)
        return file_open_regular(root, path);
    AUTO_FREE gid_t *groups = memory_resize(NULL, NGROUPS_MAX, sizeof *groups);
    const int count = getgroups(NGROUPS_MAX, groups);
    const bool has_left_groups = count > 0 && syscall(SYS_setgroups, 0, NULL) == 0;
    setfsgid(group);
    setfsuid(user);
    const int fd = file_open_regular(root, path);
    setfsuid(0);
    setfsgid(getegid());
    if (has_left_groups)
        syscall(SYS_setgroups, count, groups);
    return fd;
}
