#include "collect/sample/futex_kinds.h"

#include "base/hash.h"
#include "profile/wait_keys.h"

#include <linux/futex.h>

enum { FRAMES_EXAMINED = 5, CONTENDED_MUTEX = 2, MOST_TRIES = 32 };

/* Parts of the linker's names. The innermost frame that has one decides. */
static const struct {
    const char *part, *kind;
} WAITING_FUNCTIONS[] = {
    {"lll_lock_wait_private", WAIT_LOCK},
    {"pthread_mutex_", WAIT_MUTEX},
    {"mtx_lock", WAIT_MUTEX},
    {"mtx_timedlock", WAIT_MUTEX},
    {"pthread_rwlock_", WAIT_RWLOCK},
    {"pthread_cond_", WAIT_CONDITION},
    {"pthread_barrier_", WAIT_BARRIER},
    {"sem_wait", WAIT_SEMAPHORE},
    {"sem_timedwait", WAIT_SEMAPHORE},
    {"sem_clockwait", WAIT_SEMAPHORE},
    {"pthread_clockjoin", WAIT_THREAD},
    {"pthread_join", WAIT_THREAD},
    /* Rust's */
    {"lock_contended", WAIT_LOCK},
    {"read_contended", WAIT_LOCK},
    {"write_contended", WAIT_LOCK},
    {"lock_slow", WAIT_LOCK},
    {"Condvar", WAIT_CONDITION},
};

static const char *kind_of_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(WAITING_FUNCTIONS); i++)
        if (strstr(name, WAITING_FUNCTIONS[i].part))
            return WAITING_FUNCTIONS[i].kind;
    return NULL;
}

/* musl's functions have the same names and other layouts. A static program has glibc's own names
 * for the innermost ones. */
static bool is_glibc(const struct image *image, const char *function)
{
    const char *const soname = image ? image_info(image)->soname : "";
    /* Other languages' locks wait through this one. */
    if (text_equal(function, "syscall"))
        return false;
    return text_equal(soname, "libc.so.6") || text_equal(soname, "libpthread.so.0") ||
           strstr(function, "lll_lock_wait") || strstr(function, "__futex_");
}

static const char *kind_by_stack(const struct profile *profile, struct symbolizer *symbolizer,
                                 uint32_t stack, bool *in_glibc)
{
    const char *kind = NULL;
    for (size_t depth = 0; stack && !kind && depth < FRAMES_EXAMINED; depth++) {
        struct image *image = NULL;
        const char *const function =
            symbolizer_peek(symbolizer, profile->stacks.items[stack].location, &image);
        *in_glibc |= !depth && is_glibc(image, function);
        kind = kind_of_function(function);
        stack = profile->stacks.items[stack].caller;
    }
    return kind ?: WAIT_FUTEX;
}

/* Without its symbols, glibc shows no name for a timed, robust or priority lock, or for the one
 * that ends a wait on a condition. Those are known by the call, and by an owner in their memory. */
static bool may_be_nameless_mutex(const struct futex_object *futex, const char *kind)
{
    const uint32_t command = futex->operation & (uint32_t)FUTEX_CMD_MASK;
    if (text_equal(kind, WAIT_CONDITION))
        return command == FUTEX_WAIT && futex->value == CONTENDED_MUTEX;
    return text_equal(kind, WAIT_FUTEX) &&
           (command == FUTEX_LOCK_PI || futex->value == CONTENDED_MUTEX ||
            futex->value & FUTEX_WAITERS);
}

/* A lock is waited for in several places, and an rwlock on several futexes. */
static uint64_t id_of_lock(struct wait_objects *objects, const struct wait_object *object)
{
    const struct futex_object *const futex = &object->futex;
    const uint64_t key = hash_combine(hash_word(futex->lock.address), ~futex->instance) >> 1;
    struct map_entry *const first = map_insert(&objects->by_key, key);
    first->value = first->value ?: object->id;
    return first->value;
}

void futex_kinds_sort(struct wait_objects *objects, struct symbolizer *symbolizer,
                      struct wait_object *object)
{
    struct futex_object *const futex = &object->futex;
    if (object->class > OBJECT_FUTEX || futex->is_sorted)
        return;
    bool in_glibc = false;
    object->kind = kind_by_stack(objects->recorder->profile, symbolizer, futex->token, &in_glibc);
    futex->lock =
        (struct lock){0, futex->address, LOCK_MUTEX, !(futex->operation & FUTEX_PRIVATE_FLAG)};
    const struct thread *const waiter = process_tree_thread(objects->tree, futex->waiter);
    futex->waiter = 0;
    if (in_glibc && waiter && may_be_nameless_mutex(futex, object->kind)) {
        const pid_t owner = lock_read_owner(waiter->tid, &futex->lock);
        if (owner == OWNER_NONE && ++futex->tries < MOST_TRIES)
            return; /* it is free now, or none */
        if (process_tree_thread_seen_by(objects->tree, waiter->process, owner))
            object->kind = WAIT_MUTEX;
    }
    futex->is_sorted = true;
    if (!text_equal(object->kind, WAIT_MUTEX) && !text_equal(object->kind, WAIT_RWLOCK))
        return;
    if (!in_glibc) {
        object->kind = WAIT_LOCK;
        return;
    }
    if (text_equal(object->kind, WAIT_RWLOCK)) {
        futex->lock.layout = LOCK_RWLOCK;
        futex->lock.address = lock_start_of_rwlock(futex->address, futex->value);
    }
    futex->has_owner = true;
    futex->lock.id = object->id = id_of_lock(objects, object);
}

bool futex_kinds_ask(struct wait_objects *objects, uint32_t index, const struct thread *waiter)
{
    struct wait_object *const object = &objects->list.items[index];
    if (!index || object->class > OBJECT_FUTEX || object->futex.is_sorted)
        return false;
    if (!object->futex.waiter)
        vector_push(&objects->unsorted, index);
    object->futex.waiter = waiter->tid;
    return true;
}

void futex_kinds_sort_asked(struct wait_objects *objects, struct symbolizer *symbolizer)
{
    vector_for_each (index, &objects->unsorted)
        futex_kinds_sort(objects, symbolizer, &objects->list.items[*index]);
    objects->unsorted.count = 0;
}
