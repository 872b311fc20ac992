#include "collect/heap/program_watch.h"

#include "base/clock.h"

enum { READING_SHARE = 500 }; /* one part in this many of a CPU, at most */

static const uint64_t SHORTEST_PAUSE_NS = 2 * NS_PER_MS, LONGEST_PAUSE_NS = NS_PER_SECOND;
/* A program that had no probes is never asked for. */
static const uint64_t KEPT_UNASKED_NS = NS_PER_SECOND;

static struct program_facts *facts_of(struct program_watch *watch, pid_t pid)
{
    struct map_entry *const entry = map_insert(&watch->running, (uint32_t)pid);
    if (!entry->pointer) {
        const struct program_facts facts = {
            pid, .command = watch->no_arguments ? NULL : proc_command_line(pid), .wait_status = -1};
        entry->pointer = memory_copy(&facts, sizeof facts);
    }
    return entry->pointer;
}

/* Shared memory is left out, as that is where the probes keep their log. */
static void read_memory(struct program_watch *watch, pid_t pid, pid_t tid)
{
    struct proc_status status;
    /* The tracer takes a new thread for a process until its creator has reported it. */
    if ((watch->no_children && pid != watch->root) || !proc_read_status(tid, &status) ||
        !status.resident || status.pid != pid)
        return;
    struct program_facts *const facts = facts_of(watch, pid);
    facts->parent = facts->parent ?: status.parent;
    facts->last = (struct heap_resident){
        status.resident - MIN(status.shared_resident, status.resident), status.anonymous_resident};
    if (!facts->first.total)
        facts->first = facts->last;
    facts->most_shared = MAX(facts->most_shared, status.shared_resident);
    facts->peak_resident = MAX(facts->peak_resident, facts->last.total);
    /* The kernel's own mark misses no moment, but includes the log, and the time before the run. */
    if (facts->is_seen_from_exec && !watch->has_large_log &&
        status.peak_resident > facts->most_shared)
        facts->peak_resident = MAX(facts->peak_resident, status.peak_resident - facts->most_shared);
}

static void add_reading(struct program_watch *watch, uint64_t now_ns)
{
    struct heap_resident sum = {0};
    map_for_each (entry, &watch->running) {
        const struct program_facts *const facts = entry->pointer;
        sum.total += facts->last.total;
        sum.anonymous += facts->last.anonymous;
    }
    vector_push(&watch->readings, {now_ns, sum});
}

static uint64_t take_turn(void *context, struct tracer *tracer)
{
    struct program_watch *const watch = context;
    const uint64_t now_ns = clock_now_ns();
    if (now_ns < watch->due_ns)
        return watch->due_ns;
    const uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP(map_deinit) struct map threads = {0}; /* one of each process */
    map_for_each (entry, &tracer->core.threads)
        map_insert(&threads, (uint32_t)((struct tracee *)entry->pointer)->pid)->value = entry->key;
    pthread_mutex_lock(&watch->lock);
    map_for_each (entry, &threads)
        read_memory(watch, (pid_t)entry->key, (pid_t)entry->value);
    add_reading(watch, now_ns);
    pthread_mutex_unlock(&watch->lock);
    const uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    /* A short run is read more often, to have some readings. */
    watch->first_ns = watch->first_ns ?: now_ns;
    const uint64_t pause_ns = MIN(READING_SHARE * cost_ns, (now_ns - watch->first_ns) / 4);
    watch->due_ns = now_ns + MIN(MAX(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    return watch->due_ns;
}

static void retire(struct program_watch *watch, struct program_facts *facts,
                   enum program_state state)
{
    facts->state = state;
    facts->until_ns = clock_now_ns();
    vector_push(&watch->past, *facts);
    map_remove(&watch->running, (uint32_t)facts->pid);
    free(facts);
}

static void on_executed(void *context, pid_t pid)
{
    struct program_watch *const watch = context;
    pthread_mutex_lock(&watch->lock);
    /* What /proc shows by now is the new program's. */
    const struct program_facts unseen = {pid, .wait_status = -1};
    retire(watch,
           map_pointer(&watch->running, (uint32_t)pid) ?: memory_copy(&unseen, sizeof unseen),
           PROGRAM_WAS_REPLACED);
    facts_of(watch, pid)->is_seen_from_exec = true;
    read_memory(watch, pid, pid);
    if (pid == watch->root) /* a command was a copy of profkit until now */
        add_reading(watch, clock_now_ns());
    pthread_mutex_unlock(&watch->lock);
}

static void on_exiting(void *context, const struct tracee *thread, int wait_status)
{
    struct program_watch *const watch = context;
    pthread_mutex_lock(&watch->lock);
    struct program_facts *const facts = facts_of(watch, thread->pid);
    facts->wait_status = wait_status;
    read_memory(watch, thread->pid, thread->tid);
    if (thread->pid == watch->root)
        add_reading(watch, clock_now_ns());
    retire(watch, facts, PROGRAM_HAS_EXITED);
    pthread_mutex_unlock(&watch->lock);
}

static void on_thread_exiting(void *context, const struct tracee *thread)
{
    if (thread->tid != thread->pid)
        thread_names_note_end(&((struct program_watch *)context)->threads, thread->tid);
}

struct tracer_guest program_watch_guest(struct program_watch *watch)
{
    return (struct tracer_guest){watch, take_turn, .executed = on_executed, .exiting = on_exiting,
                                 .thread_exiting = on_thread_exiting};
}

static bool take_past(struct program_watch *watch, pid_t pid, uint64_t started_ns,
                      struct program_facts *out)
{
    vector_for_each (facts, &watch->past) {
        if (facts->pid == pid && facts->until_ns >= started_ns) {
            *out = *facts;
            *facts = (struct program_facts){0};
            return true;
        }
    }
    return false;
}

struct program_facts program_watch_take(struct program_watch *watch, pid_t pid, uint64_t started_ns)
{
    struct program_facts facts;
    pthread_mutex_lock(&watch->lock);
    if (!take_past(watch, pid, started_ns, &facts)) {
        struct program_facts *const running = facts_of(watch, pid);
        read_memory(watch, pid, pid);
        facts = *running;
        running->command = NULL;
    }
    pthread_mutex_unlock(&watch->lock);
    return facts;
}

void program_watch_pass(struct program_watch *watch, uint64_t time_ns, struct heap_resident *sum)
{
    pthread_mutex_lock(&watch->lock);
    size_t kept = 0;
    vector_for_each (reading, &watch->readings) {
        if (reading->time_ns <= time_ns)
            *sum = reading->sum;
        else
            watch->readings.items[kept++] = *reading;
    }
    watch->readings.count = kept;
    kept = 0;
    vector_for_each (facts, &watch->past) {
        if (facts->pid && facts->until_ns + KEPT_UNASKED_NS > time_ns)
            watch->past.items[kept++] = *facts;
        else
            free(facts->command);
    }
    watch->past.count = kept;
    pthread_mutex_unlock(&watch->lock);
    thread_names_pass(&watch->threads, time_ns);
}

void program_watch_deinit(struct program_watch *watch)
{
    map_for_each (entry, &watch->running) {
        free(((struct program_facts *)entry->pointer)->command);
        free(entry->pointer);
    }
    map_deinit(&watch->running);
    vector_for_each (facts, &watch->past)
        free(facts->command);
    vector_deinit(&watch->past);
    vector_deinit(&watch->readings);
    thread_names_deinit(&watch->threads);
}
