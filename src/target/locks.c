#include "target/locks.h"

#include "target/memory.h"

#include <stddef.h>

struct glibc_mutex {
    uint32_t futex, count;
    pid_t owner;
    uint32_t users, kind;
};

struct glibc_rwlock {
    uint32_t readers, writers;
    uint32_t phase_futex, writers_futex;
    uint32_t unused[2];
    pid_t writer;
};

enum {
    MUTEX_KIND_BITS = 0x3f3, /* its type, and robust, priority, sharing and elision flags */
    RWLOCK_IN_WRITE_PHASE = 1,
    RWLOCK_READER_SHIFT = 3,
    RWLOCK_LARGEST_FUTEX_VALUE = 3,
};

static pid_t read_mutex(pid_t tid, uint64_t address)
{
    struct glibc_mutex mutex;
    if (target_read(tid, address, &mutex, sizeof mutex) != sizeof mutex ||
        mutex.kind & ~(uint32_t)MUTEX_KIND_BITS || mutex.owner < 0)
        return OWNER_UNKNOWN;
    /* The owner and the users are written just after the futex, and cleared just before it. */
    return mutex.futex && mutex.users ? mutex.owner : OWNER_NONE;
}

static pid_t read_rwlock(pid_t tid, uint64_t address)
{
    struct glibc_rwlock lock;
    if (target_read(tid, address, &lock, sizeof lock) != sizeof lock || lock.writer < 0)
        return OWNER_UNKNOWN;
    if (lock.readers & RWLOCK_IN_WRITE_PHASE)
        return lock.writer;
    return lock.readers >> RWLOCK_READER_SHIFT ? OWNER_READERS : OWNER_NONE;
}

pid_t lock_read_owner(pid_t tid, const struct lock *lock)
{
    return (lock->layout == LOCK_MUTEX ? read_mutex : read_rwlock)(tid, lock->address);
}

/* The id is followed by the head of the thread's list of robust mutexes, which points to itself
 * while there are none. */
bool lock_is_thread_id(pid_t tid, uint64_t futex)
{
    enum { WORDS = 4 };
    uint64_t words[WORDS];
    if (futex % sizeof *words || target_read(tid, futex, words, sizeof words) != sizeof words)
        return false;
    for (size_t i = 1; i < WORDS; i++)
        if (words[i] - futex < sizeof words)
            return true;
    return false;
}

/* The lock is aligned to eight bytes. Readers who give way to writers wait on their own count. */
uint64_t lock_start_of_rwlock(uint64_t futex, uint32_t value)
{
    if (futex % sizeof(uint64_t))
        return futex - offsetof(struct glibc_rwlock, writers_futex);
    return value > RWLOCK_LARGEST_FUTEX_VALUE ? futex
                                              : futex - offsetof(struct glibc_rwlock, phase_futex);
}
