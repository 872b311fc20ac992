#include "collect/sample/peers.h"

#include "base/clock.h"
#include "base/hash.h"
#include "profile/wait_keys.h"
#include "target/descriptor.h"
#include "target/sockets.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    PAUSE_FACTOR = 100, /* scans take at most this part of the time */
    CALM_PART = 4,      /* and come after this part of the time since the last change */
    MOST_DESCRIPTORS = 4096,
    LONGEST_GLIMPSE_PERIODS = 32,
};

/* An interrupt or a cold cache makes one scan dear, which must not blind the next ones. */
static const uint64_t CREDIT_NS = 100 * NS_PER_MS;
static const uint64_t LONGEST_PAUSE_NS = NS_PER_SECOND;
/* Nothing else tells when a file lock changes hands. */
static const uint64_t LONGEST_PAUSE_WITH_LOCK_NS = 8 * NS_PER_MS;

struct open_end {
    struct process *process;
    int fd;
    size_t next; /* one more than the index of another with the same link, or 0 */
    /* Many waiters may ask about one end. */
    bool has_modes, has_locks;
    bool is_open_for[2]; /* reading, writing */
    char *locks;
};

struct scan {
    VECTOR(struct open_end) ends;
    struct map last_end; /* the hash of a link -> one more than an index */
    struct socket_tables sockets;
    bool is_whole;
};

static uint64_t key_of(const char *link)
{
    return hash_bytes(link, strlen(link)) >> 1;
}

static pid_t thread_of(const struct process *process)
{
    return process->threads.items[0]->tid;
}

static void list_ends(struct scan *scan, const struct process_tree *tree)
{
    AUTO_FREE struct pid_list fds = {0};
    map_for_each (entry, &tree->processes) {
        if (scan->ends.count == MOST_DESCRIPTORS)
            break;
        fds.count = 0;
        proc_list_descriptors(thread_of(entry->pointer), &fds);
        /* Reading more would blind the sampling for long. */
        for (size_t i = 0; i < fds.count && scan->ends.count < MOST_DESCRIPTORS; i++) {
            AUTO_FREE char *link = descriptor_link(thread_of(entry->pointer), fds.items[i]);
            struct map_entry *const last = link ? map_insert(&scan->last_end, key_of(link)) : NULL;
            if (last) {
                vector_push(&scan->ends, {entry->pointer, fds.items[i], last->value});
                last->value = scan->ends.count;
            }
        }
    }
    scan->is_whole = scan->ends.count < MOST_DESCRIPTORS;
}

static bool is_file_lock(const struct wait_object *object)
{
    return text_equal(object->kind, WAIT_FILE_LOCK);
}

/* Names a socket, tells a named pipe from a file, and finds what the other end reads as. False if
 * there will never be one. */
static bool find_peer_link(struct wait_objects *objects, struct scan *scan,
                           struct peer_watch *watch, pid_t tid)
{
    struct wait_object *const object = &objects->list.items[watch->object];
    const struct descriptor_object *const descriptor = &object->descriptor;
    if (text_equal(object->kind, WAIT_FILE) && descriptor_is_pipe(tid, descriptor->fd))
        object->kind = WAIT_PIPE;
    if (text_equal(object->kind, WAIT_PIPE))
        watch->peer_link = descriptor->link;
    if (!text_equal(object->kind, WAIT_SOCKET))
        return watch->peer_link;
    const uint64_t inode = strtoull(strchr(descriptor->link, '[') + 1, NULL, 10);
    uint64_t peer = 0;
    AUTO_FREE char *name = socket_describe(&scan->sockets, tid, descriptor->fd, inode, &peer);
    AUTO_FREE char *link = string_format("socket:[%" PRIu64 "]", peer);
    object->name = string_pool_intern(&objects->names, name);
    if (peer && peer != SOCKET_NOT_ACCEPTED)
        watch->peer_link = string_pool_intern(&objects->names, link);
    return peer;
}

static bool holds_conflicting_lock(const struct wait_object *object, struct open_end *end)
{
    if (!end->has_locks)
        end->locks = file_locks_read(thread_of(end->process), end->fd);
    end->has_locks = true;
    return end->locks && (end->process->pid != object->pid || end->fd != object->descriptor.fd) &&
           file_locks_parse_conflict(end->locks, &object->descriptor.wanted);
}

static bool is_in_the_way(const struct wait_object *object, struct open_end *end)
{
    if (is_file_lock(object))
        return holds_conflicting_lock(object, end);
    /* A process that waits alone cannot be at its own other end, whatever it has left open. */
    if (end->process->pid == object->pid && end->process->threads.count == 1)
        return false;
    for (int writing = 0; writing <= 1 && !end->has_modes; writing++)
        end->is_open_for[writing] =
            descriptor_is_open_for(thread_of(end->process), end->fd, writing);
    end->has_modes = true;
    return end->is_open_for[!object->descriptor.is_writing];
}

static bool descends_from(const struct process_tree *tree, const struct process *process,
                          const struct process *ancestor)
{
    for (size_t left = tree->processes.count; process && process != ancestor && left; left--)
        process = process_tree_process(tree, process->parent);
    return process == ancestor;
}

/* Whether it waits for any child, or for one that `descendant` is or descends from. */
static bool awaits(const struct process_tree *tree, struct process *process,
                   const struct process *descendant)
{
    AUTO_FREE char *text = proc_read(thread_of(process), "syscall");
    struct proc_syscall call;
    if (process->threads.count != 1 || !text || !proc_parse_syscall(text, &call) ||
        (call.number != SYS_wait4 && call.number != SYS_waitid))
        return false;
    const pid_t pid = (pid_t)(call.number == SYS_wait4          ? call.arguments[0]
                              : (int)call.arguments[0] == P_PID ? call.arguments[1]
                                                                : 0);
    const struct thread *const child = process_tree_thread_seen_by(tree, process, pid);
    return pid <= 0 || (child && descends_from(tree, descendant, child->process));
}

/* Children inherit descriptors, so having one says little. But a shell that waits for its command
 * has left the work to that. */
static bool has_handed_over(const struct process_tree *tree, struct process *process,
                            const struct process *to)
{
    return process == to || (descends_from(tree, to, process) && awaits(tree, process, to));
}

/* The lock's line names who took it. One that was inherited may be let go by someone outside. */
static bool is_own_flock(const struct wait_object *object, const struct open_end *end)
{
    AUTO_FREE char *taker = string_format(" %d ", object->pid);
    return object->descriptor.wanted.is_flock && strstr(strstr(end->locks, "\nlock:"), taker);
}

/* The waiter counts as being in its own way only if no other process is. */
static struct process *find_holder(const struct peers *peers, const struct scan *scan,
                                   const struct peer_watch *watch)
{
    const struct process_tree *const tree = peers->objects->tree;
    const struct wait_object *const object = &peers->objects->list.items[watch->object];
    const struct map_entry *const last = map_find(&scan->last_end, key_of(watch->peer_link));
    struct process *holder = NULL, *waiter = NULL;
    for (size_t i = last ? last->value : 0; i; i = scan->ends.items[i - 1].next) {
        struct open_end *const end = &scan->ends.items[i - 1];
        if (!is_in_the_way(object, end))
            continue;
        if (is_file_lock(object) && end->process->pid == object->pid)
            waiter = is_own_flock(object, end) ? end->process : waiter;
        else if (!holder || has_handed_over(tree, holder, end->process))
            holder = end->process;
        else if (!has_handed_over(tree, end->process, holder))
            return NULL;
    }
    return holder ?: waiter;
}

static void record(struct peers *peers, const struct peer_watch *watch, struct extent extent,
                   uint64_t amount_ns)
{
    if (watch->holder_pid && amount_ns)
        recorder_add_hold(peers->objects->recorder, peers->objects->list.items[watch->object].id,
                          watch->holder, 0, extent, amount_ns);
}

static void end_hold(struct peers *peers, struct peer_watch *watch, uint64_t time_ns)
{
    const uint64_t since_ns = MAX(watch->since_ns, peers->objects->recorder->start_ns);
    record(peers, watch, (struct extent){since_ns, time_ns}, time_between(since_ns, time_ns));
    watch->since_ns = time_ns;
}

/* A lock that has been waited for anew may have been in many hands since the last scan. */
static bool is_in_demand(const struct peers *peers, const struct peer_watch *watch)
{
    return peers->objects->list.items[watch->object].descriptor.named_ns > peers->scanned_ns;
}

/* What a process does after it has unlocked must get no blame. */
static void drop_holder(struct peers *peers, struct peer_watch *watch, uint64_t now_ns)
{
    const bool is_lock = is_file_lock(&peers->objects->list.items[watch->object]);
    end_hold(peers, watch, is_lock ? peers->scanned_ns : now_ns);
}

/* Which of several threads uses a descriptor is not known. */
static struct holder holder_of(struct wait_objects *objects, const struct process *process)
{
    struct holder holder = {identities_of(objects->identities, process->threads.items[0]),
                            string_pool_intern(&objects->names, process->name)};
    holder.identity.tid = process->threads.count == 1 ? holder.identity.tid : 0;
    return holder;
}

/* Returns whether the holder has changed. */
static bool update_holder(struct peers *peers, struct peer_watch *watch,
                          const struct process *process, uint64_t now_ns)
{
    const struct holder holder = process ? holder_of(peers->objects, process) : (struct holder){0};
    const pid_t pid = process ? process->pid : 0;
    const bool is_glimpse = is_in_demand(peers, watch);
    if (!is_glimpse && pid == watch->holder_pid &&
        holder.identity.tid == watch->holder.identity.tid)
        return false;
    /* A first holder of a pipe has been there all along. */
    if (watch->holder_pid)
        drop_holder(peers, watch, now_ns);
    else
        watch->since_ns = peers->scanned_ns;
    watch->holder = holder;
    watch->holder_pid = pid;
    if (is_file_lock(&peers->objects->list.items[watch->object])) {
        const uint64_t period_ns = (uint64_t)peers->objects->recorder->profile->period;
        const uint64_t gap_ns =
            MIN(now_ns - peers->scanned_ns, LONGEST_GLIMPSE_PERIODS * period_ns);
        if (is_glimpse)
            record(peers, watch, (struct extent){now_ns - MIN(gap_ns, period_ns), now_ns}, gap_ns);
        watch->since_ns = now_ns;
    }
    return true;
}

/* False once there is no more to learn of it. */
static bool examine(struct peers *peers, struct scan *scan, struct peer_watch *watch,
                    uint64_t now_ns)
{
    struct wait_objects *const objects = peers->objects;
    struct wait_object *const object = &objects->list.items[watch->object];
    const struct process *const waiter = process_tree_process(objects->tree, object->pid);
    AUTO_FREE char *link =
        waiter ? descriptor_link(thread_of(waiter), object->descriptor.fd) : NULL;
    const bool is_open = link && text_equal(link, object->descriptor.link);
    if (!watch->peer_link && !(is_open && find_peer_link(objects, scan, watch, thread_of(waiter))))
        return false;
    if (!watch->peer_link)
        return true;
    /* A lock's file is often opened anew for each turn. */
    if (peers->are_too_many || !(is_open || (waiter && is_file_lock(object)))) {
        drop_holder(peers, watch, now_ns);
        return false;
    }
    if (!scan->last_end.count)
        list_ends(scan, objects->tree);
    if (update_holder(peers, watch, scan->is_whole ? find_holder(peers, scan, watch) : NULL,
                      now_ns))
        peers->news_ns = now_ns;
    peers->has_held_lock |=
        is_file_lock(object) && watch->holder_pid && watch->holder_pid != object->pid;
    return true;
}

static void note_news(struct peers *peers, uint64_t now_ns)
{
    const struct wait_objects *const objects = peers->objects;
    for (; peers->objects_seen < objects->list.count; peers->objects_seen++) {
        const struct wait_object *const object = &objects->list.items[peers->objects_seen];
        if (object->class != OBJECT_DESCRIPTOR)
            continue;
        vector_push(&peers->watched, {(uint32_t)peers->objects_seen,
                                      is_file_lock(object) ? object->descriptor.link : NULL,
                                      .since_ns = peers->scanned_ns});
        peers->news_ns = now_ns;
    }
    if (peers->instance != objects->tree->last_instance)
        peers->news_ns = now_ns;
    peers->instance = objects->tree->last_instance;
    if (objects->file_lock_ns > peers->scanned_ns)
        peers->news_ns = now_ns;
}

void peers_tend(struct peers *peers, uint64_t now_ns)
{
    if (now_ns + CREDIT_NS < peers->rested_ns)
        return;
    note_news(peers, now_ns);
    const uint64_t calm_ns = time_between(peers->news_ns, peers->scanned_ns);
    const uint64_t longest_ns =
        peers->has_held_lock ? LONGEST_PAUSE_WITH_LOCK_NS : LONGEST_PAUSE_NS;
    if (!peers->watched.count || now_ns < peers->scanned_ns + MIN(calm_ns / CALM_PART, longest_ns))
        return;
    peers->has_held_lock = false;
    const uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct scan scan = {0};
    size_t kept = 0;
    vector_for_each (watch, &peers->watched)
        if (examine(peers, &scan, watch, now_ns))
            peers->watched.items[kept++] = *watch;
    peers->watched.count = kept;
    peers->are_too_many |= scan.ends.count && !scan.is_whole;
    vector_for_each (end, &scan.ends)
        free(end->locks);
    vector_deinit(&scan.ends);
    map_deinit(&scan.last_end);
    socket_tables_deinit(&scan.sockets);
    peers->scanned_ns = now_ns;
    peers->rested_ns = MAX(peers->rested_ns, now_ns) +
                       (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * PAUSE_FACTOR;
}

void peers_end_run(struct peers *peers)
{
    vector_for_each (watch, &peers->watched)
        drop_holder(peers, watch, clock_now_ns());
    vector_deinit(&peers->watched);
    *peers = (struct peers){peers->objects, .objects_seen = peers->objects->list.count};
}
