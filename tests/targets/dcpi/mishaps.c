/* Preloaded into dcpid, it stages what a test cannot wait for, on files in the current directory:
 *   skip-seconds   the monotonic clock is ahead by as many seconds as this file has bytes
 *   die-in-fsync   SIGKILL while a file is being synced
 *   die-in-rename  SIGKILL in place of a rename to a name that starts with this link's text */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, now);
    struct stat status;
    if (clock == CLOCK_MONOTONIC && stat("skip-seconds", &status) == 0)
        now->tv_sec += status.st_size;
    return result;
}

int fsync(int fd)
{
    struct stat status;
    if (access("die-in-fsync", F_OK) == 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        raise(SIGKILL);
    return (int)syscall(SYS_fsync, fd);
}

int renameat(int old_directory, const char *old_name, int directory, const char *name)
{
    char start[64];
    const ssize_t length = readlink("die-in-rename", start, sizeof start);
    if (length > 0 && strncmp(name, start, (size_t)length) == 0)
        raise(SIGKILL);
    return (int)syscall(SYS_renameat2, old_directory, old_name, directory, name, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
