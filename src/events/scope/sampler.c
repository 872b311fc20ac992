#include "events/scope/sampler.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "events/scope/counters.h"

#include <errno.h>
#include <sys/epoll.h>

enum { MOST_ATTACH_PASSES = 8 };

/* A program's file must be opened before it is deleted, so look often while programs start. */
#define QUIET_INTERVAL_NS (250 * NS_PER_MS)
#define BUSY_INTERVAL_NS (25 * NS_PER_MS)
#define CPU_CHECK_INTERVAL_NS (2 * NS_PER_SECOND)

struct scope_sampler {
    struct scope_sampler_options options;
    struct scope_counters counters;
    struct sampler_totals totals; /* but for the open counters' own */
    uint64_t caught_up_ns, cpus_checked_ns;
    bool saw_mapping, is_out_of_step;
};

static void count_sample(struct scope_sampler *sampler, size_t ring,
                         const struct perf_event_header *record)
{
    const size_t event = ring / sampler->counters.cpu_count;
    struct perf_sample sample;
    if (!perf_record_parse_sample(record, scope_counters_sample_type(&sampler->counters, event),
                                  &sample))
        return;
    sample.period = scope_counters_period_of(&sampler->counters, ring, &sample);
    struct process_tree *const tree = sampler->options.tree;
    if (sample.origin.pid > 0 && !process_tree_takes(tree, sample.origin.pid))
        return;
    struct thread *thread = process_tree_thread(tree, sample.origin.tid);
    if (!thread && !sample.in_kernel && sample.origin.pid > 0) {
        process_tree_adopt(tree, sample.origin.pid);
        thread = process_tree_thread(tree, sample.origin.tid);
    }
    sampler->options.count(sampler->options.context, event, thread, &sample);
}

static void handle_record(void *context, size_t ring, const struct perf_event_header *record)
{
    struct scope_sampler *const sampler = context;
    if (record->type == PERF_RECORD_SAMPLE) {
        count_sample(sampler, ring, record);
    } else if (record->type == PERF_RECORD_LOST) {
        sampler->totals.lost_records += perf_record_lost_count(record);
        sampler->is_out_of_step |= ring < sampler->counters.cpu_count;
    } else if (record->type == PERF_RECORD_THROTTLE) {
        sampler->totals.throttles++;
    } else if (record->type == PERF_RECORD_CGROUP) {
        struct cursor cursor = cursor_over(record + 1, record->size - sizeof *record);
        const uint64_t id = cursor_u64(&cursor);
        cgroup_names_add(sampler->options.cgroups, id, cursor_string(&cursor));
    } else {
        sampler->saw_mapping |= record->type == PERF_RECORD_MMAP2;
        perf_record_track(record, sampler->options.tree);
    }
}

static void drain_rings(struct scope_sampler *sampler)
{
    perf_rings_drain(sampler->counters.rings.items, sampler->counters.rings.count, clock_now_ns(),
                     handle_record, sampler);
}

static void list_scope(const struct scope_sampler *sampler, struct pid_list *processes)
{
    if (!scope_follows_threads(&sampler->options.scope)) {
        proc_list_processes(processes);
        return;
    }
    vector_push(processes, sampler->options.scope.pid);
    for (size_t i = 0; i < processes->count && !sampler->options.scope.no_children; i++)
        if (processes->items[i] != getpid())
            proc_list_children(processes->items[i], processes);
}

/* A thread that is new since the last pass has inherited the events if its creator had them, and
 * the creator's fork record has then put it in the tree. */
static struct error *attach_new_threads(struct scope_sampler *sampler, size_t *attached)
{
    AUTO_FREE struct pid_list processes = {0};
    AUTO_FREE struct pid_list threads = {0};
    list_scope(sampler, &processes);
    vector_for_each (pid, &processes)
        if (*pid != getpid())
            proc_list_threads(*pid, &threads);
    drain_rings(sampler);
    struct proc_status status;
    vector_for_each (tid, &threads) {
        if (process_tree_thread(sampler->options.tree, *tid) || !proc_read_status(*tid, &status) ||
            status.state == 'Z')
            continue;
        const size_t counters_before = sampler->counters.opened.count;
        struct error *const error = scope_counters_add(&sampler->counters, *tid);
        /* A descendant may be set-uid. */
        if (error && (error->errnum != EACCES || status.pid == sampler->options.scope.pid))
            return error;
        error_destroy(error);
        if (sampler->counters.opened.count == counters_before)
            continue;
        process_tree_adopt_thread(sampler->options.tree, *tid, &status);
        ++*attached;
    }
    return NULL;
}

static void adopt_scope(struct scope_sampler *sampler)
{
    AUTO_FREE struct pid_list processes = {0};
    list_scope(sampler, &processes);
    vector_for_each (pid, &processes)
        process_tree_adopt(sampler->options.tree, *pid);
}

static struct error *start(struct scope_sampler *sampler)
{
    const struct scope *const scope = &sampler->options.scope;
    sampler->cpus_checked_ns = clock_now_ns();
    TRY(scope_counters_open(&sampler->counters));
    if (scope->kind == SCOPE_COMMAND) {
        process_tree_add_thread(sampler->options.tree, scope->pid, scope->pid, NULL);
        return scope_counters_add(&sampler->counters, scope->pid);
    }
    if (scope->kind != SCOPE_PROCESS) {
        adopt_scope(sampler);
        return NULL;
    }
    for (size_t pass = 0, attached = 1; attached && pass < MOST_ATTACH_PASSES; pass++) {
        attached = 0;
        TRY(attach_new_threads(sampler, &attached));
    }
    return NULL;
}

struct error *scope_sampler_create(const struct scope_sampler_options *options,
                                   struct scope_sampler **out)
{
    struct scope_sampler *const sampler = memory_zeroed(1, sizeof *sampler);
    sampler->options = *options;
    options->tree->only_pid = options->scope.no_children ? options->scope.pid : 0;
    sampler->counters = (struct scope_counters){&sampler->options, epoll_create1(EPOLL_CLOEXEC)};
    struct error *const error = start(sampler);
    if (error)
        scope_sampler_destroy(sampler);
    else
        *out = sampler;
    return error;
}

void scope_sampler_destroy(struct scope_sampler *sampler)
{
    if (!sampler)
        return;
    scope_counters_close(&sampler->counters);
    file_close(&sampler->counters.ready);
    free(sampler);
}

int scope_sampler_fd(const struct scope_sampler *sampler)
{
    return sampler->counters.ready;
}

/* Lost records may have told of exits, execs and mappings: ask /proc instead. */
static void catch_up(struct scope_sampler *sampler)
{
    struct process_tree *const tree = sampler->options.tree;
    AUTO_VECTOR(struct thread *) ended = {0};
    struct proc_status status;
    map_for_each (entry, &tree->threads) {
        struct thread *const thread = entry->pointer;
        if (!proc_read_status(thread->tid, &status) || status.pid != thread->process->pid) {
            vector_push(&ended, thread);
        } else if (thread->index == 0) {
            process_tree_rename(thread, status.name);
            address_space_load(&thread->process->space, &tree->files, thread->tid);
        }
    }
    vector_for_each (thread, &ended)
        process_tree_remove_thread(tree, *thread);
    adopt_scope(sampler);
}

/* After a failure nothing is open, and the next check tries again. */
static void restart(struct scope_sampler *sampler)
{
    sampler->totals = scope_sampler_totals(sampler);
    sampler->totals.restarts++;
    sampler->is_out_of_step = true;
    scope_counters_close(&sampler->counters);
    struct error *const error = start(sampler);
    if (error)
        scope_counters_close(&sampler->counters);
    error_destroy(error);
}

uint64_t scope_sampler_drain(struct scope_sampler *sampler)
{
    sampler->saw_mapping = false;
    drain_rings(sampler);
    scope_counters_vary_periods(&sampler->counters);
    if (!scope_follows_threads(&sampler->options.scope) &&
        clock_now_ns() - sampler->cpus_checked_ns >= CPU_CHECK_INTERVAL_NS) {
        sampler->cpus_checked_ns = clock_now_ns();
        if (scope_counters_have_cpus_changed(&sampler->counters))
            restart(sampler);
    }
    if (sampler->is_out_of_step && clock_now_ns() - sampler->caught_up_ns >= NS_PER_SECOND) {
        catch_up(sampler);
        sampler->caught_up_ns = clock_now_ns();
        sampler->is_out_of_step = false;
    }
    return sampler->saw_mapping ? BUSY_INTERVAL_NS : QUIET_INTERVAL_NS;
}

struct sampler_totals scope_sampler_totals(const struct scope_sampler *sampler)
{
    struct sampler_totals totals = sampler->totals;
    scope_counters_add_totals(&sampler->counters, &totals);
    return totals;
}
