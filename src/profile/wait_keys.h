/* The names for what threads wait for. They are part of the saved format. */
#pragma once

#include "base/text.h"

/* Labels of a blocked thread. */
#define LABEL_WAIT "wait"         /* one of the kinds below */
#define LABEL_WAIT_FOR "wait_for" /* a variable, a path, addresses, a thread or a process */
#define LABEL_WAIT_ID "wait_id"   /* the same for all who wait for one object */
/* The label of a hold in the timeline: the id of the object. */
#define LABEL_HOLDS "holds"

#define WAIT_MUTEX "mutex"
#define WAIT_RWLOCK "rwlock"
#define WAIT_LOCK "lock" /* one that does not record its owner */
#define WAIT_CONDITION "condition"
#define WAIT_SEMAPHORE "semaphore"
#define WAIT_BARRIER "barrier"
#define WAIT_FUTEX "futex" /* none of the above, as far as is known */
#define WAIT_THREAD "thread"
#define WAIT_CHILD "child"
#define WAIT_FILE "file"
#define WAIT_FILE_LOCK "file lock"
#define WAIT_PIPE "pipe"
#define WAIT_SOCKET "socket"

/* Markers in the place of a holder's stack. */
#define MARKER_HOLDER_UNKNOWN "[holder unknown]"
#define MARKER_NO_OWNER "[no owner]"
#define MARKER_READERS "[readers]" /* of an rwlock, which does not record them */

/* Whether waiting for it is contention. */
static inline bool wait_kind_is_lock(const char *kind)
{
    return text_equal(kind, WAIT_MUTEX) || text_equal(kind, WAIT_RWLOCK) ||
           text_equal(kind, WAIT_LOCK) || text_equal(kind, WAIT_FILE_LOCK);
}

/* Whether one thread or process can be said to be in the way. */
static inline bool wait_kind_has_owner(const char *kind)
{
    return (wait_kind_is_lock(kind) && !text_equal(kind, WAIT_LOCK)) ||
           text_equal(kind, WAIT_THREAD) || text_equal(kind, WAIT_CHILD) ||
           text_equal(kind, WAIT_PIPE) || text_equal(kind, WAIT_SOCKET);
}

/* Whether it is waited for through a futex, and is no thread. */
static inline bool wait_kind_is_in_memory(const char *kind)
{
    return (wait_kind_is_lock(kind) && !text_equal(kind, WAIT_FILE_LOCK)) ||
           text_equal(kind, WAIT_CONDITION) || text_equal(kind, WAIT_SEMAPHORE) ||
           text_equal(kind, WAIT_BARRIER) || text_equal(kind, WAIT_FUTEX);
}
