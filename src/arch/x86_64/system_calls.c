#include "arch/interface/system_calls.h"

#include "arch/shared/call_names.h"
#include "base/memory.h"

#include <sched.h>

// clang-format off
static const char *const names[] = {
    COMMON_CALL_NAMES,
    NAMED(open), NAMED(stat), NAMED(lstat), NAMED(poll), NAMED(access), NAMED(select),
    NAMED(pause), NAMED(fork), NAMED(vfork), NAMED(rename), NAMED(mkdir), NAMED(rmdir),
    NAMED(creat), NAMED(link), NAMED(unlink), NAMED(readlink), NAMED(epoll_wait),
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
