#include "events/threads/glances.h"

#include "base/clock.h"
#include "base/file.h"

#include <sys/prctl.h>

enum {
    LONGEST_STAT = 1024,
    SWEEPING_SHARE = 10, /* one part in this many of the tracer's time, at most */
};

static bool read_own_file(pid_t tid, const char *name, char text[LONGEST_STAT])
{
    AUTO_CLOSE int fd = proc_open_thread(tid, name);
    const ssize_t size = read(fd, text, LONGEST_STAT - 1);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

static int by_id(const void *left, const void *right)
{
    return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

static void forget_ended(struct glances *glances, const struct tracer *tracer)
{
    AUTO_FREE struct pid_list ended = {0};
    map_for_each (entry, &glances->tree->threads)
        if (!trace_core_find(&tracer->core, (pid_t)entry->key))
            vector_push(&ended, (pid_t)entry->key);
    vector_for_each (tid, &ended) {
        map_remove(&glances->running_ns, (uint32_t)*tid);
        process_tree_remove_thread(glances->tree, process_tree_thread(glances->tree, *tid));
    }
}

static void adopt_new(const struct glances *glances, const struct tracer *tracer)
{
    AUTO_FREE struct pid_list fresh = {0};
    map_for_each (entry, &tracer->core.threads)
        if (!process_tree_thread(glances->tree, (pid_t)entry->key))
            vector_push(&fresh, (pid_t)entry->key);
    vector_sort(&fresh, by_id); /* threads are numbered in order of creation */
    struct proc_status status;
    vector_for_each (tid, &fresh) {
        const struct thread *const thread =
            proc_read_status(*tid, &status)
                ? process_tree_adopt_thread(glances->tree, *tid, &status)
                : NULL;
        if (thread)
            thread->process->space.is_polled = true;
    }
}

static void glance_at_running(const struct glances *glances, struct tracer *tracer)
{
    map_for_each (entry, &glances->tree->threads) {
        struct thread *const thread = entry->pointer;
        char text[LONGEST_STAT];
        struct proc_stat stat;
        if (!read_own_file(thread->tid, "stat", text) || !proc_parse_stat(text, &stat))
            continue;
        process_tree_rename(thread, stat.name);
        if (stat.state == 'R')
            tracer_glance(tracer, trace_core_find(&tracer->core, thread->tid));
    }
}

static void begin(const struct glances *glances, const struct tracer *tracer)
{
    const struct sample_sink *const sink = glances->sink;
    prctl(PR_SET_TIMERSLACK, 1);
    glances->tree->only_pid = glances->options->no_children ? tracer->root : 0;
    glances->tree->hooks =
        (struct process_hooks){sink->context, NULL, sink->thread_ending, sink->process_ending};
}

uint64_t glances_take_turn(struct glances *glances, struct tracer *tracer)
{
    const uint64_t now_ns = clock_now_ns();
    if (now_ns < glances->due_ns)
        return glances->due_ns;
    if (!glances->due_ns)
        begin(glances, tracer);
    glances->sink->heartbeat(glances->sink->context, now_ns);
    forget_ended(glances, tracer);
    adopt_new(glances, tracer);
    const uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    glance_at_running(glances, tracer);
    const uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    glances->due_ns = now_ns + MAX(glances->options->interval_ns, SWEEPING_SHARE * cost_ns);
    return glances->due_ns;
}

/* One interval stands in where the kernel does not count, and for the time before the first stop.
 */
static uint64_t running_since_last_stop(struct glances *glances, pid_t tid)
{
    char text[LONGEST_STAT];
    struct proc_schedule schedule;
    if (!read_own_file(tid, "schedstat", text) || !proc_parse_schedule(text, &schedule))
        return glances->options->interval_ns;
    uint64_t *const last_ns = &map_insert(&glances->running_ns, (uint32_t)tid)->value;
    const uint64_t length_ns = *last_ns ? time_between(*last_ns, schedule.running_ns)
                                        : MIN(schedule.running_ns, glances->options->interval_ns);
    *last_ns = schedule.running_ns;
    return length_ns;
}

void glances_see(struct glances *glances, pid_t tid, const struct saved_registers *registers)
{
    const struct sample_sink *const sink = glances->sink;
    struct snapshot snapshot = {process_tree_thread(glances->tree, tid), clock_now_ns(),
                                .in_kernel = stopped_in_kernel(registers), .is_still = true};
    glances->result->stops++;
    const uint64_t length_ns = snapshot.thread ? running_since_last_stop(glances, tid) : 0;
    if (!length_ns)
        return;
    registers_from_ptrace(registers, &snapshot.registers);
    const struct stretch stretch = {snapshot.time_ns - length_ns,
                                    length_ns,
                                    {sink->capture(sink->context, &snapshot).token,
                                     snapshot.in_kernel ? THREAD_IN_KERNEL : THREAD_RUNNING, -1}};
    sink->count(sink->context, snapshot.thread, &stretch);
}

void glances_note_exec(struct glances *glances, pid_t pid)
{
    struct process *const process = process_tree_process(glances->tree, pid);
    if (!process)
        return;
    process_tree_exec(glances->tree, process, process->name);
    address_space_load(&process->space, &glances->tree->files, pid);
    process->space.is_polled = true;
}

void glances_finish(struct glances *glances)
{
    process_tree_clear(glances->tree);
    glances->tree->hooks = (struct process_hooks){0};
    map_deinit(&glances->running_ns);
}
