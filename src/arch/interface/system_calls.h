/* The system calls that not every architecture has. Portable code names only the others. */
#pragma once

#include <stdint.h>

/* The name of a system call in which threads commonly wait, or NULL. */
const char *syscall_name(int64_t number);

/* For an old call, the newer one that begins with the same arguments, as `epoll_pwait` is for
 * `epoll_wait`. Any other number is returned as it is. */
int64_t syscall_successor(int64_t number);

/* The flags of `clone` for which an old call such as `vfork` stands; 0 for any other. */
uint64_t syscall_implied_clone_flags(int64_t number);
