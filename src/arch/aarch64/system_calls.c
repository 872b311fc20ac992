#include "arch/interface/system_calls.h"

#include "arch/shared/call_names.h"
#include "base/memory.h"

static const char *const names[] = {COMMON_CALL_NAMES};

const char *syscall_name(int64_t number)
{
    return (uint64_t)number < COUNT_OF(names) ? names[number] : NULL;
}

/* This architecture has none of the old calls. */
int64_t syscall_successor(int64_t number)
{
    return number;
}

uint64_t syscall_implied_clone_flags(int64_t number)
{
    (void)number;
    return 0;
}
