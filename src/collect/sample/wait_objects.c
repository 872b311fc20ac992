#include "collect/sample/wait_objects.h"

#include "base/clock.h"
#include "base/hash.h"
#include "collect/runtimes/process_runtimes.h"
#include "profile/wait_keys.h"
#include "target/descriptor.h"
#include "target/memory.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/wait.h>

enum {
    MOST_OF_A_CLASS = 4096,
    MORE_FOR_EACH_THREAD = 4,
    CONTENDED_MUTEX = 2, /* the value that glibc's, and most others, are waited on with */
    ID_BITS = 48,        /* a page's script can hold so many */
};

/* After so long with one link, a descriptor is taken not to be in use for one file after another.
 */
static const uint64_t SETTLED_NS = NS_PER_SECOND;

/* What a descriptor was when it was last read. */
struct descriptor_note {
    char *link;          /* NULL if it was closed */
    uint64_t trusted_ns; /* from when on it names the waits that are over */
    uint64_t read_ns;
};

void wait_objects_init(struct wait_objects *objects, struct process_tree *tree,
                       struct recorder *recorder, struct identities *identities)
{
    *objects = (struct wait_objects){tree, recorder, identities};
    vector_resize(&objects->list, 1);
    /* Objects of different runs must stay apart when their profiles are added up. */
    objects->id_base = hash_word(clock_read_ns(CLOCK_REALTIME)) >> (64 - ID_BITS);
}

void wait_objects_deinit(struct wait_objects *objects)
{
    vector_for_each (object, &objects->list)
        if (object->class <= OBJECT_FUTEX)
            image_release(object->futex.image);
    vector_deinit(&objects->unsorted);
    vector_deinit(&objects->list);
    map_deinit(&objects->by_key);
    map_deinit(&objects->descriptors);
    string_pool_deinit(&objects->names);
}

void wait_objects_end_process(struct wait_objects *objects, const struct process *process)
{
    AUTO_FREE struct map *notes = map_pointer(&objects->descriptors, (uint32_t)process->pid);
    if (!notes)
        return;
    map_for_each (entry, notes) {
        AUTO_FREE struct descriptor_note *note = entry->pointer;
        free(note->link);
    }
    map_deinit(notes);
    map_remove(&objects->descriptors, (uint32_t)process->pid);
}

static uint64_t key_of(const struct thread *thread, const char *kind, uint64_t a, uint64_t b)
{
    const uint64_t key = hash_combine(hash_word(thread->process->instance), (uintptr_t)kind);
    return hash_combine(hash_combine(key, a), b) >> 1;
}

static uint32_t known(const struct wait_objects *objects, uint64_t key)
{
    const struct map_entry *const entry = map_find(&objects->by_key, key);
    return entry ? (uint32_t)entry->value : 0;
}

static bool has_room(struct wait_objects *objects, enum object_class class)
{
    if (objects->counts[class] <
        MOST_OF_A_CLASS + MORE_FOR_EACH_THREAD * (size_t)objects->tree->next_ordinal)
        return true;
    if (objects->counts[class] != SIZE_MAX)
        profile_warn(objects->recorder->profile,
                     "Thousands of different %s were waited for. The later ones have no names or "
                     "holders; a shorter run has them.",
                     class == OBJECT_DESCRIPTOR ? "files and sockets" : "futexes");
    objects->counts[class] = SIZE_MAX;
    return false;
}

static uint32_t add(struct wait_objects *objects, uint64_t key, struct wait_object object)
{
    const uint32_t index = (uint32_t)objects->list.count;
    object.id = objects->id_base + index;
    objects->counts[object.class]++;
    vector_push(&objects->list, object);
    map_insert(&objects->by_key, key)->value = index;
    return index;
}

/* A thread is in the way for as long as it lives. */
static uint32_t find_task(struct wait_objects *objects, const struct thread *waiter,
                          const char *kind, struct identity task, bool is_any_child)
{
    const uint64_t key = key_of(waiter, kind, (uint64_t)task.tid, is_any_child);
    if (known(objects, key) || !has_room(objects, OBJECT_TASK))
        return known(objects, key);
    const uint32_t index = add(objects, key,
                               (struct wait_object){OBJECT_TASK, kind, .is_any_child = is_any_child,
                                                    .pid = waiter->process->pid, .task = task});
    if (task.tid)
        recorder_add_hold(objects->recorder, objects->list.items[index].id, (struct holder){task},
                          0, (struct extent){0, UINT64_MAX}, TIMELINE_LATEST_NS / 2);
    return index;
}

/* `pid` is 0 if it is not known, and negative for any child. */
static uint32_t find_child(struct wait_objects *objects, const struct thread *thread, pid_t pid)
{
    const struct thread *const child =
        process_tree_thread_seen_by(objects->tree, thread->process, pid);
    struct identity identity = {0};
    if (child)
        identity = identities_of(objects->identities, child);
    else if (pid > 0 && !objects->identities->is_repeated && process_has_own_ids(thread->process))
        identity = (struct identity){pid, pid}; /* it has yet to be found, or has just ended */
    return find_task(objects, thread, WAIT_CHILD, identity, pid < 0);
}

/* The kernel wakes a joiner through a shared futex that holds the thread's id. */
static const struct thread *joined_thread(struct wait_objects *objects, const struct thread *thread,
                                          const struct wait_call *call)
{
    const uint32_t command = (uint32_t)call->arguments[1] & ~(uint32_t)FUTEX_CLOCK_REALTIME;
    if ((command != FUTEX_WAIT_BITSET && command != FUTEX_WAIT) || (pid_t)call->arguments[2] <= 0 ||
        !lock_is_thread_id(thread->tid, call->arguments[0]))
        return NULL;
    const struct thread *const other =
        process_tree_thread_seen_by(objects->tree, thread->process, (pid_t)call->arguments[2]);
    return other && other->process == thread->process ? other : NULL;
}

/* Python's GIL is several futexes. Its runtime has already told what it is. */
static uint32_t find_runtime_lock(struct wait_objects *objects, const struct thread *thread,
                                  const struct runtime_wait *wait)
{
    const uint64_t key = key_of(thread, wait->name, wait->lock, 0);
    if (known(objects, key) || !has_room(objects, OBJECT_LOCK))
        return known(objects, key);
    const uint32_t index =
        add(objects, key,
            (struct wait_object){OBJECT_LOCK, WAIT_MUTEX, wait->name, .pid = thread->process->pid});
    struct wait_object *const object = &objects->list.items[index];
    object->futex =
        (struct futex_object){wait->lock, thread->process->instance, .is_sorted = true,
                              .has_owner = true, .lock = {object->id, wait->lock, LOCK_OF_RUNTIME}};
    return index;
}

static uint32_t find_futex(struct wait_objects *objects, struct thread *thread, uint32_t token,
                           const struct wait_call *call)
{
    const struct runtime_wait *const marked = thread_runtime_wait(thread, token);
    if (marked)
        return find_runtime_lock(objects, thread, marked);
    const struct thread *const joined = joined_thread(objects, thread, call);
    if (joined)
        return find_task(objects, thread, WAIT_THREAD, identities_of(objects->identities, joined),
                         false);
    /* An address may be a lock now and something else later, which is waited for elsewhere. */
    const struct profile_stack *const stacks = objects->recorder->profile->stacks.items;
    const uint64_t place = map_pair(stacks[token].location, stacks[stacks[token].caller].location);
    const uint64_t address = call->arguments[0], key = key_of(thread, NULL, address, place);
    const uint32_t value = (uint32_t)call->arguments[2];
    const enum object_class class = value == CONTENDED_MUTEX ? OBJECT_LOCK : OBJECT_FUTEX;
    if (known(objects, key) || !has_room(objects, class))
        return known(objects, key);
    struct futex_object futex = {address, thread->process->instance, (uint32_t)call->arguments[1],
                                 value, token};
    vector_for_each (module, &thread->process->space.modules) {
        if (!futex.image && module_holds(module, address)) {
            futex.image = image_retain(module->file->image);
            futex.bias = module->bias;
        }
    }
    return add(
        objects, key,
        (struct wait_object){class, WAIT_FUTEX, .pid = thread->process->pid, .futex = futex});
}

/* Numbers are soon used again. A wait that is over gets a link only if that was the same before its
 * end and after, and has not lately been another. */
static const char *link_of(struct wait_objects *objects, const struct thread *thread, int fd,
                           uint64_t ended_ns)
{
    struct map_entry *const notes =
        map_insert(&objects->descriptors, (uint32_t)thread->process->pid);
    notes->pointer = notes->pointer ?: memory_zeroed(1, sizeof(struct map));
    struct map_entry *const entry = map_insert(notes->pointer, (uint32_t)fd);
    struct descriptor_note *const note = entry->pointer =
        entry->pointer ?: memory_zeroed(1, sizeof *note);
    if (!ended_ns || note->read_ns < ended_ns) {
        AUTO_FREE char *before = note->link;
        const bool is_first = !note->read_ns;
        note->link = descriptor_link(thread->tid, fd);
        note->read_ns = clock_now_ns();
        if (!before || !note->link || !text_equal(before, note->link))
            note->trusted_ns = note->read_ns + (is_first ? 0 : SETTLED_NS);
    }
    return !ended_ns || note->trusted_ns <= ended_ns ? note->link : NULL;
}

static const char *kind_of_link(const char *link)
{
    if (text_starts_with(link, "pipe:["))
        return WAIT_PIPE;
    return text_starts_with(link, "socket:[") ? WAIT_SOCKET : WAIT_FILE;
}

/* With `kind` NULL, the link tells it. */
static uint32_t find_descriptor(struct wait_objects *objects, const struct thread *thread,
                                const char *kind, struct descriptor_object wanted,
                                uint64_t ended_ns)
{
    wanted.link = wanted.fd < 0 ? NULL : link_of(objects, thread, wanted.fd, ended_ns);
    if (!wanted.link)
        return 0;
    kind = kind ?: kind_of_link(wanted.link);
    const struct file_lock *const lock = &wanted.wanted;
    const uint64_t use = hash_combine(hash_combine(hash_word(lock->first), lock->last),
                                      (uint64_t)wanted.is_writing << 1 | lock->is_flock);
    const uint64_t key = key_of(thread, text_equal(kind, WAIT_FILE_LOCK) ? WAIT_FILE_LOCK : NULL,
                                hash_bytes(wanted.link, strlen(wanted.link)), use);
    uint32_t index = known(objects, key);
    if (!index && has_room(objects, OBJECT_DESCRIPTOR)) {
        wanted.link = string_pool_intern(&objects->names, wanted.link);
        index = add(objects, key,
                    (struct wait_object){OBJECT_DESCRIPTOR, kind, .pid = thread->process->pid,
                                         .descriptor = wanted});
    }
    if (index && text_equal(kind, WAIT_FILE_LOCK))
        objects->file_lock_ns = objects->list.items[index].descriptor.named_ns = clock_now_ns();
    return index;
}

static uint32_t find_record_lock(struct wait_objects *objects, const struct thread *thread,
                                 const struct wait_call *call, uint64_t ended_ns)
{
    const int command = (int)call->arguments[1];
    if (command != F_SETLKW && command != F_OFD_SETLKW)
        return 0;
    const struct file_lock wanted =
        file_locks_request(thread->tid, (int)call->arguments[0], ended_ns ? 0 : call->arguments[2]);
    return find_descriptor(
        objects, thread, WAIT_FILE_LOCK,
        (struct descriptor_object){(int)call->arguments[0], wanted.is_exclusive, .wanted = wanted},
        ended_ns);
}

/* A poll of one descriptor is how many libraries read with a time-out. */
static uint32_t find_polled(struct wait_objects *objects, const struct thread *thread,
                            const struct wait_call *call, uint64_t ended_ns)
{
    struct pollfd polled;
    if (ended_ns || call->arguments[1] != 1 ||
        target_read(thread->tid, call->arguments[0], &polled, sizeof polled) != sizeof polled)
        return 0;
    return find_descriptor(objects, thread, NULL,
                           (struct descriptor_object){polled.fd, !(polled.events & POLLIN)}, 0);
}

/* `list` has a space on each side of every name. */
static bool is_among(const char *name, const char *list)
{
    const size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at += length)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

uint32_t wait_objects_find(struct wait_objects *objects, struct thread *thread, uint32_t token,
                           const struct wait_call *call, uint64_t ended_ns)
{
    const char *const name = syscall_name(call->number);
    const int first = (int)call->arguments[0];
    if (!name)
        return 0;
    if (text_equal(name, "futex"))
        return find_futex(objects, thread, token, call);
    if (text_equal(name, "wait4"))
        return find_child(objects, thread, first > 0 ? first : -1);
    if (text_equal(name, "waitid"))
        return find_child(objects, thread,
                          first == P_PID                      ? (pid_t)call->arguments[1]
                          : first == P_ALL || first == P_PGID ? -1
                                                              : 0);
    if (text_equal(name, "fcntl"))
        return find_record_lock(objects, thread, call, ended_ns);
    if (text_equal(name, "flock")) {
        const struct file_lock wanted = {true, call->arguments[1] & LOCK_EX, 0, UINT64_MAX};
        return find_descriptor(
            objects, thread, WAIT_FILE_LOCK,
            (struct descriptor_object){first, wanted.is_exclusive, .wanted = wanted}, ended_ns);
    }
    if (is_among(name, " poll ppoll "))
        return find_polled(objects, thread, call, ended_ns);
    const bool writes = is_among(name, " write writev pwrite64 pwritev pwritev2 sendto sendmsg "
                                       "sendmmsg sendfile connect fsync fdatasync fallocate ");
    if (writes || is_among(name, " read readv pread64 preadv preadv2 recvfrom recvmsg recvmmsg "
                                 "accept accept4 getdents64 "))
        return find_descriptor(objects, thread, NULL, (struct descriptor_object){first, writes},
                               ended_ns);
    return 0;
}
