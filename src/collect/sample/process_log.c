#include "collect/sample/process_log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "target/exit_watch.h"

#include <sys/resource.h>

enum {
    PAUSE_FACTOR = 50, /* readings take at most this part of the time */
    MOST_AT_ONCE = 32,
    PART_OF_FILES = 16,
    MOST_FILES = 256,
};

/* A young process is read often, since it may be about to exec or to end. */
static const uint64_t SHORTEST_PAUSE_NS = NS_PER_MS, LONGEST_PAUSE_NS = NS_PER_SECOND;

static struct logged_process *logged(const struct process_log *log, pid_t pid)
{
    const struct map_entry *const entry = map_find(&log->by_pid, (uint32_t)pid);
    return entry ? &log->list.items[entry->value] : NULL;
}

void process_log_start(struct process_log *log, const struct thread *thread)
{
    const struct process *const process = thread->process;
    if (logged(log, process->pid))
        return;
    const struct logged_process *const parent = logged(log, process->parent);
    const struct identity identity = identities_of(log->objects->identities, thread);
    vector_push(&log->list, {{identity.pid, parent ? parent->identity.pid : process->parent,
                              INT64_MAX, .status = STATUS_UNKNOWN},
                             process->pid,
                             parent ? (size_t)(parent - log->list.items) + 1 : 0,
                             identity,
                             process,
                             .exit_fd = -1,
                             .found_ns = clock_now_ns()});
    map_insert(&log->by_pid, (uint32_t)process->pid)->value = log->list.count - 1;
    vector_push(&log->tended, log->list.count - 1);
    log->due_ns = 0;
}

void process_log_note_life(struct process_log *log, const struct thread *thread, uint64_t from_ns,
                           uint64_t to_ns)
{
    struct logged_process *const entry = logged(log, thread->process->pid);
    struct timed_process *const record = &entry->record;
    record->start_ns = MIN(record->start_ns, (int64_t)recorder_time(log->recorder, from_ns));
    entry->outlives_run |= to_ns == UINT64_MAX;
    if (to_ns != UINT64_MAX)
        record->end_ns = MAX(record->end_ns, recorder_time(log->recorder, to_ns));
}

static void close_watch(struct process_log *log, struct logged_process *entry)
{
    log->open_files -= entry->exit_fd >= 0;
    file_close(&entry->exit_fd);
}

/* False while more may be learnt. */
static bool read_status(struct process_log *log, struct logged_process *entry)
{
    if (entry->record.status == STATUS_UNKNOWN &&
        exit_watch_read(entry->exit_fd, entry->pid, &entry->record.status) == EXIT_NOT_YET)
        return false;
    close_watch(log, entry);
    return true;
}

static void watch_exit(struct process_log *log, struct logged_process *entry)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (log->open_files < MIN(files.rlim_cur / PART_OF_FILES, MOST_FILES))
        entry->exit_fd = exit_watch_open(entry->pid);
    log->open_files += entry->exit_fd >= 0;
}

/* The first line after an exec is the command, and a fork has its parent's. Any other is a title.
 */
static bool read_line(const struct process_log *log, struct logged_process *entry, pid_t tid,
                      uint64_t layout)
{
    AUTO_FREE char *line = proc_command_line(tid);
    if (!line || !*line)
        return false;
    const struct logged_process *const parent =
        entry->parent ? &log->list.items[entry->parent - 1] : NULL;
    if (!entry->command && parent && parent->command && layout && layout == parent->layout) {
        entry->command = string_copy(parent->command);
    } else if (!entry->command || layout != entry->layout) {
        free(entry->command);
        entry->command = string_copy(line);
    }
    free(entry->title);
    entry->title = text_equal(line, entry->command) ? NULL : TAKE(line);
    return true;
}

static void read_process(struct process_log *log, struct logged_process *entry)
{
    const struct process *const process = entry->live;
    const bool has_main =
        !process->threads.count || process_tree_thread(log->objects->tree, entry->pid);
    const pid_t tid = has_main ? entry->pid : process->threads.items[0]->tid;
    AUTO_CLOSE int fd = proc_open_thread(tid, "stat");
    char text[1024] = {0};
    struct proc_stat stat;
    if (read(fd, text, sizeof text - 1) <= 0 || !proc_parse_stat(text, &stat))
        return;
    if (!entry->was_read) {
        entry->was_read = true;
        watch_exit(log, entry);
        if (entry->found_ns < log->recorder->start_ns && !log->recorder->offset_ns)
            entry->record.start_ns = MIN(
                proc_start_time(entry->pid) - log->recorder->profile->time_ns, -(int64_t)NS_PER_US);
    }
    if (log->no_arguments ? !stat.layout : !read_line(log, entry, tid, stat.layout))
        return;
    entry->instance = process->instance;
    entry->layout = stat.layout;
    /* The tree may not have heard of an exec yet. */
    memcpy(entry->name, has_main ? stat.name : process->name, sizeof entry->name);
}

void process_log_end(struct process_log *log, const struct process *process)
{
    struct logged_process *const entry = logged(log, process->pid);
    entry->record.name = profile_string(log->recorder->profile, process->name);
    if (entry->outlives_run)
        read_process(log, entry);
    else
        read_status(log, entry);
    /* What was read is of an earlier program. Without perf, only the name shows an exec. */
    if (!text_equal(entry->name, process->name) &&
        (process->space.is_polled || entry->instance != process->instance)) {
        free(TAKE(entry->command));
        free(TAKE(entry->title));
    }
    entry->live = NULL;
    entry->due_ns = log->due_ns = 0;
    map_remove(&log->by_pid, (uint32_t)process->pid);
}

static bool is_due(const struct logged_process *entry, uint64_t now_ns)
{
    return now_ns >= entry->due_ns ||
           (entry->live && entry->live->instance != entry->tended_instance);
}

/* False once there is no more to learn of it. */
static bool tend(struct process_log *log, struct logged_process *entry, uint64_t now_ns)
{
    const uint64_t pause_ns = time_between(entry->found_ns, now_ns) / 2;
    entry->due_ns = now_ns + MIN(MAX(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    if (!entry->live)
        return !read_status(log, entry);
    entry->tended_instance = entry->live->instance;
    read_process(log, entry);
    return true;
}

void process_log_tend(struct process_log *log, uint64_t now_ns)
{
    const uint64_t instance = log->objects->tree->last_instance;
    if (now_ns < log->rested_ns || (now_ns < log->due_ns && instance == log->instance))
        return;
    const uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    log->instance = instance;
    log->due_ns = UINT64_MAX;
    size_t kept = 0, unread = 0, repeated = 0;
    vector_for_each (index, &log->tended) {
        struct logged_process *const entry = &log->list.items[*index];
        /* The many that are old must not crowd out those that are new. */
        size_t *const count =
            entry->live && entry->tended_instance == entry->live->instance ? &repeated : &unread;
        if (is_due(entry, now_ns) && (*count)++ < MOST_AT_ONCE && !tend(log, entry, now_ns))
            continue;
        log->due_ns = MIN(log->due_ns, *count > MOST_AT_ONCE ? 0 : entry->due_ns);
        log->tended.items[kept++] = *index;
    }
    log->tended.count = kept;
    log->rested_ns = now_ns + (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * PAUSE_FACTOR;
}

static void conclude(struct process_log *log, struct logged_process *entry,
                     const struct launch *launch)
{
    struct timed_process *const record = &entry->record;
    struct profile *const profile = log->recorder->profile;
    if (launch && launch->pid == entry->pid && launch->has_ended)
        record->status = launch->wait_status;
    if (entry->exit_fd >= 0 || entry->outlives_run)
        read_status(log, entry);
    /* Without perf, an end in the last moment of the run has not been seen. */
    if (entry->outlives_run)
        record->end_ns =
            record->status == STATUS_UNKNOWN ? TIMELINE_NEVER : (uint64_t)profile->duration_ns;
    if (launch_is_followed(launch))
        record->start_ns = MAX(record->start_ns, 0);
    if (launch && launch->pid == entry->pid)
        record->parent = getpid();
    if (!log->recorder->offset_ns) {
        record->command = profile_string(profile, entry->command ?: "");
        record->title = profile_string(profile, entry->title ?: "");
        vector_push(&profile->timeline.processes, *record);
    }
}

static int compare_ends(const void *left, const void *right)
{
    const struct logged_process *const a = left, *const b = right;
    return COMPARE(a->parent, b->parent) ?: COMPARE(a->record.end_ns, b->record.end_ns);
}

/* A wait for any child is ended by the next one to end. `children` are in that order. */
static void record_children(struct process_log *log, uint64_t object,
                            const struct logged_process *children, size_t count)
{
    struct recorder *const recorder = log->recorder;
    uint64_t from_ns = recorder->offset_ns;
    for (size_t i = 0; i < count; i++) {
        const uint64_t end_ns = children[i].record.end_ns;
        if (end_ns == TIMELINE_NEVER && i + 1 < count)
            return;
        const uint64_t to_ns = MIN(end_ns, (uint64_t)recorder->profile->duration_ns);
        const uint64_t to_clock_ns = recorder->start_ns - recorder->offset_ns;
        if (to_ns > from_ns)
            recorder_add_hold(recorder, object, (struct holder){children[i].identity}, 0,
                              (struct extent){from_ns + to_clock_ns, to_ns + to_clock_ns},
                              to_ns - from_ns);
        from_ns = MAX(from_ns, to_ns);
    }
}

static void record_awaited_children(struct process_log *log)
{
    const struct wait_objects *const objects = log->objects;
    AUTO_FREE struct logged_process *sorted =
        memory_copy(log->list.items, log->list.count * sizeof *sorted);
    qsort(sorted, log->list.count, sizeof *sorted, compare_ends);
    CLEANUP(map_deinit) struct map families = {0}; /* a parent's pid -> its first child's index */
    for (size_t i = log->list.count; i-- > 0 && sorted[i].parent;)
        map_insert(&families, (uint32_t)log->list.items[sorted[i].parent - 1].pid)->value = i;
    for (; log->objects_seen < objects->list.count; log->objects_seen++) {
        const struct wait_object *const object = &objects->list.items[log->objects_seen];
        const struct map_entry *const family =
            object->is_any_child ? map_find(&families, (uint32_t)object->pid) : NULL;
        size_t count = 0;
        while (family && family->value + count < log->list.count &&
               sorted[family->value + count].parent == sorted[family->value].parent)
            count++;
        if (count)
            record_children(log, object->id, sorted + family->value, count);
    }
}

void process_log_end_run(struct process_log *log, const struct launch *launch)
{
    vector_for_each (entry, &log->list)
        conclude(log, entry, launch);
    record_awaited_children(log);
    process_log_deinit(log);
}

void process_log_deinit(struct process_log *log)
{
    vector_for_each (entry, &log->list) {
        close_watch(log, entry);
        free(entry->command);
        free(entry->title);
    }
    vector_deinit(&log->list);
    vector_deinit(&log->tended);
    map_deinit(&log->by_pid);
    log->rested_ns = 0;
}
