/* The owners of glibc's locks, read from another process's memory. Their layouts are part of its
 * binary interface, and the same on every 64-bit machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Only its language runtime can read the last. */
enum lock_layout { LOCK_MUTEX, LOCK_RWLOCK, LOCK_OF_RUNTIME };

struct lock {
    uint64_t id; /* its finder's number for it; not 0 */
    uint64_t address;
    enum lock_layout layout;
    bool is_shared; /* its owner may be in another process */
};

enum { OWNER_NONE = 0, OWNER_UNKNOWN = -1, OWNER_READERS = -2 };

/* One of the above, or a thread's id in the PID namespace of `tid`. */
pid_t lock_read_owner(pid_t tid, const struct lock *lock);
/* Whether the futex lies where glibc keeps a thread's id. */
bool lock_is_thread_id(pid_t tid, uint64_t futex);
/* Where the rwlock starts that a thread waits for, while its futex has that value. */
uint64_t lock_start_of_rwlock(uint64_t futex, uint32_t value);
