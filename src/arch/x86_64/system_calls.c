#include "arch/interface/system_calls.h"

#include "base/memory.h"

#include <sched.h>
#include <sys/syscall.h>

#define NAMED(name) [SYS_##name] = #name

// clang-format off
static const char *const names[] = {
    NAMED(read), NAMED(write), NAMED(open), NAMED(close), NAMED(stat), NAMED(fstat), NAMED(lstat),
    NAMED(poll), NAMED(mmap), NAMED(mprotect), NAMED(munmap), NAMED(brk), NAMED(ioctl),
    NAMED(pread64), NAMED(pwrite64), NAMED(readv), NAMED(writev), NAMED(access), NAMED(select),
    NAMED(sched_yield), NAMED(mremap), NAMED(msync), NAMED(madvise), NAMED(pause), NAMED(nanosleep),
    NAMED(sendfile), NAMED(connect), NAMED(accept), NAMED(sendto), NAMED(recvfrom), NAMED(sendmsg),
    NAMED(recvmsg), NAMED(shutdown), NAMED(clone), NAMED(fork), NAMED(vfork), NAMED(execve),
    NAMED(exit), NAMED(wait4), NAMED(semop), NAMED(msgsnd), NAMED(msgrcv), NAMED(fcntl),
    NAMED(flock), NAMED(fsync), NAMED(fdatasync), NAMED(truncate), NAMED(ftruncate), NAMED(rename),
    NAMED(mkdir), NAMED(rmdir), NAMED(creat), NAMED(link), NAMED(unlink), NAMED(readlink),
    NAMED(rt_sigtimedwait), NAMED(rt_sigsuspend), NAMED(statfs), NAMED(mlock), NAMED(sync),
    NAMED(mount), NAMED(futex), NAMED(sched_setaffinity), NAMED(io_getevents), NAMED(io_submit),
    NAMED(getdents64), NAMED(restart_syscall), NAMED(semtimedop), NAMED(clock_nanosleep),
    NAMED(exit_group), NAMED(epoll_wait), NAMED(epoll_ctl), NAMED(mq_timedsend),
    NAMED(mq_timedreceive), NAMED(waitid), NAMED(openat), NAMED(mkdirat), NAMED(newfstatat),
    NAMED(unlinkat), NAMED(renameat), NAMED(pselect6), NAMED(ppoll), NAMED(splice), NAMED(tee),
    NAMED(sync_file_range), NAMED(vmsplice), NAMED(epoll_pwait), NAMED(fallocate), NAMED(accept4),
    NAMED(preadv), NAMED(pwritev), NAMED(recvmmsg), NAMED(syncfs), NAMED(sendmmsg),
    NAMED(renameat2), NAMED(getrandom), NAMED(execveat), NAMED(membarrier), NAMED(copy_file_range),
    NAMED(preadv2), NAMED(pwritev2), NAMED(statx), NAMED(io_pgetevents), NAMED(io_uring_enter),
    NAMED(clone3), NAMED(openat2), NAMED(epoll_pwait2), NAMED(futex_waitv),
};
// clang-format on

const char *syscall_name(int64_t number)
{
    return (uint64_t)number < COUNT_OF(names) ? names[number] : NULL;
}

int64_t syscall_successor(int64_t number)
{
    return number == SYS_epoll_wait ? SYS_epoll_pwait : number;
}

uint64_t syscall_implied_clone_flags(int64_t number)
{
    return number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0;
}
