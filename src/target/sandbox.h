/* Whether a thread may be made to do a system call that its program never does. A seccomp filter
 * that profkit runs under too is trusted: a container's allows what any program needs. */
#pragma once

#include <sys/types.h>

enum sandbox {
    SANDBOX_NONE,  /* beyond profkit's */
    SANDBOX_ALIKE, /* no more filters than profkit has, but in another container */
    SANDBOX_OWN,
    SANDBOX_POSSIBLE, /* both have filters, and the kernel does not count them (before Linux 5.9) */
};

enum sandbox sandbox_of(pid_t tid);
