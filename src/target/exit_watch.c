#include "target/exit_watch.h"

#include "base/file.h"
#include "target/proc.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

/* The first version of `struct pidfd_info`, which older headers lack. */
struct process_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_status;
};

enum { INFO_HAS_EXIT = 1 << 3 };

static bool read_info(int fd, struct process_info *out)
{
    *out = (struct process_info){INFO_HAS_EXIT};
    return fd >= 0 && ioctl(fd, _IOWR(0xff, 11, struct process_info), out) == 0;
}

int exit_watch_open(pid_t pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (!read_info(fd, &(struct process_info){0}))
        file_close(&fd);
    return fd;
}

enum exit_news exit_watch_read(int fd, pid_t pid, int *status)
{
    struct process_info info;
    const bool has_info = read_info(fd, &info);
    if (has_info && info.mask & INFO_HAS_EXIT) {
        *status = info.exit_status;
        return EXIT_KNOWN;
    }
    /* The status reads as 0 without the right to trace the process, which its namespace needs too.
     */
    AUTO_FREE char *text = proc_namespace(pid, "pid") ? proc_read(pid, "stat") : NULL;
    struct proc_stat stat;
    if (!text || !proc_parse_stat(text, &stat))
        return has_info ? EXIT_NOT_YET : EXIT_LOST;
    /* A main thread that has left before the others is a zombie too. */
    if (stat.state != 'Z' || proc_count_threads(pid) > 1)
        return EXIT_NOT_YET;
    *status = stat.exit_status;
    return EXIT_KNOWN;
}
