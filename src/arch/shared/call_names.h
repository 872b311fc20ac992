/* The system calls in which threads commonly wait, as far as every architecture has them. */
#pragma once

#include <sys/syscall.h>

#define NAMED(name) [SYS_##name] = #name

// clang-format off
#define COMMON_CALL_NAMES \
    NAMED(read), NAMED(write), NAMED(close), NAMED(fstat), NAMED(mmap), NAMED(mprotect), \
    NAMED(munmap), NAMED(brk), NAMED(ioctl), NAMED(pread64), NAMED(pwrite64), NAMED(readv), \
    NAMED(writev), NAMED(sched_yield), NAMED(mremap), NAMED(msync), NAMED(madvise), \
    NAMED(nanosleep), NAMED(sendfile), NAMED(connect), NAMED(accept), NAMED(sendto), \
    NAMED(recvfrom), NAMED(sendmsg), NAMED(recvmsg), NAMED(shutdown), NAMED(clone), \
    NAMED(execve), NAMED(exit), NAMED(wait4), NAMED(semop), NAMED(msgsnd), NAMED(msgrcv), \
    NAMED(fcntl), NAMED(flock), NAMED(fsync), NAMED(fdatasync), NAMED(truncate), \
    NAMED(ftruncate), NAMED(rt_sigtimedwait), NAMED(rt_sigsuspend), NAMED(statfs), NAMED(mlock), \
    NAMED(sync), NAMED(mount), NAMED(futex), NAMED(sched_setaffinity), NAMED(io_getevents), \
    NAMED(io_submit), NAMED(getdents64), NAMED(restart_syscall), NAMED(semtimedop), \
    NAMED(clock_nanosleep), NAMED(exit_group), NAMED(epoll_ctl), NAMED(mq_timedsend), \
    NAMED(mq_timedreceive), NAMED(waitid), NAMED(openat), NAMED(mkdirat), NAMED(newfstatat), \
    NAMED(unlinkat), NAMED(renameat), NAMED(pselect6), NAMED(ppoll), NAMED(splice), NAMED(tee), \
    NAMED(sync_file_range), NAMED(vmsplice), NAMED(epoll_pwait), NAMED(fallocate), \
    NAMED(accept4), NAMED(preadv), NAMED(pwritev), NAMED(recvmmsg), NAMED(syncfs), \
    NAMED(sendmmsg), NAMED(renameat2), NAMED(getrandom), NAMED(execveat), NAMED(membarrier), \
    NAMED(copy_file_range), NAMED(preadv2), NAMED(pwritev2), NAMED(statx), NAMED(io_pgetevents), \
    NAMED(io_uring_enter), NAMED(clone3), NAMED(openat2), NAMED(epoll_pwait2), \
    NAMED(futex_waitv)
// clang-format on
