#include "events/scope_sampler.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "events/perf_ring.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

enum {
    RING_SIZE = 512 << 10,
    STACK_RING_SIZE = 16 << 20,
    ALL_STACK_RINGS_SIZE = 256 << 20,
    SMALLEST_RING_SIZE = 8 << 10,
    STACK_BYTES = 32 << 10,
    MOST_ATTACH_PASSES = 8,
    SPARE_DESCRIPTORS = 32, /* for images, the database and clients */
    SAMPLES_OF_A_PERIOD = 240, /* a change forgets half a period on average */
};

/* A program's file must be opened before it is deleted, so look often while programs start. */
#define QUIET_INTERVAL_NS (250 * NS_PER_MS)
#define BUSY_INTERVAL_NS (25 * NS_PER_MS)

/* In place of an event's index: a software event that runs whenever its thread does. */
#define REFERENCE MOST_SAMPLED_EVENTS

struct counter {
    int fd;
    size_t event;
    uint64_t period, samples; /* since the period was set */
};

struct scope_sampler {
    struct scope_sampler_options options;
    uint64_t sample_type;
    int *cpus;
    size_t cpu_count;
    int ready;                      /* an epoll set of the owners */
    VECTOR(int) owners;             /* of the rings */
    VECTOR(struct perf_ring) rings; /* by event, then CPU */
    VECTOR(struct counter) counters;
    struct map varying;     /* (thread or 0, ring) -> index of a counter whose period varies */
    VECTOR(size_t) overdue; /* those that are due for a new period */
    uint64_t lost_records, throttles;
    uint64_t caught_up_ns;
    bool saw_mapping, is_out_of_step;
};

static bool follows_threads(const struct scope_sampler *sampler)
{
    const enum scope_kind kind = sampler->options.scope.kind;
    return kind == SCOPE_PROCESS || kind == SCOPE_COMMAND;
}

static bool kernel_gives_cgroups(void)
{
    struct perf_event_attr attributes =
        perf_record_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.sample_type |= PERF_SAMPLE_CGROUP;
    attributes.exclude_kernel = 1;
    AUTO_CLOSE int fd = perf_event_open(&attributes, 0, -1, 0);
    return fd >= 0;
}

static void ask_for_tracking(const struct scope_sampler *sampler,
                             struct perf_event_attr *attributes)
{
    perf_record_ask_for_tracking(attributes);
    attributes->cgroup = (sampler->sample_type & PERF_SAMPLE_CGROUP) != 0;
}

static struct perf_event_attr idle_attributes(void)
{
    struct perf_event_attr attributes =
        perf_record_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.exclude_kernel = !perf_access()->sees_kernel;
    attributes.exclude_hv = 1;
    return attributes;
}

/* With PERF_SAMPLE_PERIOD, the kernel would sample every single one of a software event. */
static uint64_t sample_type_of(const struct scope_sampler *sampler, size_t event)
{
    return sampler->sample_type | (sampler->options.events[event].varies ? PERF_SAMPLE_PERIOD : 0);
}

static uint64_t counter_key(const struct scope_sampler *sampler, pid_t tid, size_t ring)
{
    return map_pair(follows_threads(sampler) ? (uint32_t)tid : 0, (uint32_t)ring);
}

static struct perf_event_attr attributes_of(const struct scope_sampler *sampler, size_t index)
{
    struct perf_event_attr attributes = idle_attributes();
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.disabled = 1;
    attributes.inherit = follows_threads(sampler);
    attributes.enable_on_exec = sampler->options.scope.kind == SCOPE_COMMAND;
    if (index == REFERENCE)
        return attributes;
    const struct sampled_event *const event = &sampler->options.events[index];
    attributes.type = event->kind.type;
    attributes.config = event->kind.config;
    attributes.sample_period = sampled_event_random_period(event);
    attributes.sample_type = sample_type_of(sampler, index);
    /* A hardware counter stands still in an idle CPU anyway, and some refuse this bit. */
    attributes.exclude_idle = !sampled_event_needs_counter(event);
    if (sampler->options.with_stacks) {
        attributes.sample_regs_user = PERF_REGISTER_MASK;
        attributes.sample_stack_user = STACK_BYTES;
        attributes.exclude_callchain_user = 1;
        attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    }
    if (index == 0 && follows_threads(sampler))
        ask_for_tracking(sampler, &attributes);
    return attributes;
}

static struct error *refusal(const struct scope_sampler *sampler, int errnum)
{
    if (follows_threads(sampler) || (errnum != EACCES && errnum != EPERM))
        return perf_explain_refusal(errnum);
    return error_remedy(
        error_wrap(perf_explain_refusal(errnum), "cannot sample %s",
                   sampler->options.scope.cgroup ? "a cgroup" : "the whole machine"),
        "That needs root or CAP_PERFMON. Without them, name what to sample: "
        "--pid PID, or -- COMMAND.");
}

static void close_rings(struct scope_sampler *sampler)
{
    vector_for_each (ring, &sampler->rings)
        perf_ring_unmap(ring);
    vector_for_each (owner, &sampler->owners)
        close(*owner);
    vector_deinit(&sampler->rings);
    vector_deinit(&sampler->owners);
}

static struct error *open_rings_of_size(struct scope_sampler *sampler, size_t size)
{
    for (size_t i = 0; i < sampler->options.event_count * sampler->cpu_count; i++) {
        struct perf_event_attr attributes = idle_attributes();
        attributes.watermark = 1;
        attributes.wakeup_watermark = (uint32_t)size / (sampler->options.with_stacks ? 8 : 4);
        if (i < sampler->cpu_count && !follows_threads(sampler))
            ask_for_tracking(sampler, &attributes);
        const int owner = perf_event_open(&attributes, follows_threads(sampler) ? getpid() : -1,
                                          sampler->cpus[i % sampler->cpu_count], 0);
        if (owner < 0)
            return refusal(sampler, errno);
        vector_push(&sampler->owners, owner);
        struct perf_ring ring;
        TRY(perf_ring_map(owner, size, &ring));
        vector_push(&sampler->rings, ring);
        epoll_ctl(sampler->ready, EPOLL_CTL_ADD, owner, &(struct epoll_event){EPOLLIN});
    }
    return NULL;
}

/* As large as the locked-memory limit allows. */
static struct error *open_rings(struct scope_sampler *sampler)
{
    const bool with_stacks = sampler->options.with_stacks;
    size_t size = with_stacks ? STACK_RING_SIZE : RING_SIZE;
    while (size > RING_SIZE &&
           size * sampler->options.event_count * sampler->cpu_count > ALL_STACK_RINGS_SIZE)
        size /= 2;
    for (;; size /= 2) {
        struct error *const error = open_rings_of_size(sampler, size);
        if (!error || sampler->owners.count == sampler->rings.count ||
            size == (with_stacks ? 4 * STACK_BYTES : SMALLEST_RING_SIZE))
            return error;
        error_destroy(error);
        close_rings(sampler);
    }
}

/* `target` is a thread, a cgroup's descriptor, or -1. */
static struct error *open_event(struct scope_sampler *sampler, size_t event, int target)
{
    const enum scope_kind kind = sampler->options.scope.kind;
    for (size_t i = 0; i < sampler->cpu_count; i++) {
        struct perf_event_attr attributes = attributes_of(sampler, event);
        const int fd = perf_event_open(&attributes, target, sampler->cpus[i],
                                       kind == SCOPE_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
        if (fd >= 0 && fd >= getdtablesize() - SPARE_DESCRIPTORS) {
            close(fd);
            return perf_explain_refusal(EMFILE);
        }
        if (fd < 0 && errno == ESRCH)
            return NULL;
        if (fd < 0)
            return error_wrap(refusal(sampler, errno), "cannot count %s",
                              sampler->options.events[event % REFERENCE].name);
        const size_t ring = event * sampler->cpu_count + i;
        if (event != REFERENCE && sampler->options.events[event].varies)
            map_insert(&sampler->varying, counter_key(sampler, target, ring))->value =
                sampler->counters.count;
        vector_push(&sampler->counters, {fd, event, attributes.sample_period});
        if ((event != REFERENCE &&
             ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, sampler->owners.items[ring]) != 0) ||
            (kind != SCOPE_COMMAND && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0))
            return error_errno(errno, "cannot start a perf event");
    }
    return NULL;
}

static struct error *open_events(struct scope_sampler *sampler, int target)
{
    bool may_share_counters = false;
    for (size_t event = 0; event < sampler->options.event_count; event++) {
        TRY(open_event(sampler, event, target));
        may_share_counters |= sampled_event_needs_counter(&sampler->options.events[event]);
    }
    return may_share_counters && follows_threads(sampler) ? open_event(sampler, REFERENCE, target)
                                                          : NULL;
}

/* After a change, the kernel goes on reporting a clock's first period. */
static uint64_t period_of(struct scope_sampler *sampler, size_t ring,
                          const struct perf_sample *sample)
{
    const struct map_entry *const entry =
        map_find(&sampler->varying, counter_key(sampler, sample->origin.tid, ring));
    if (!entry)
        return sample->period ?: sampler->options.events[ring / sampler->cpu_count].period;
    struct counter *const counter = &sampler->counters.items[entry->value];
    if (++counter->samples == SAMPLES_OF_A_PERIOD)
        vector_push(&sampler->overdue, entry->value);
    return counter->period;
}

static void count_sample(struct scope_sampler *sampler, size_t ring,
                         const struct perf_event_header *record)
{
    const size_t event = ring / sampler->cpu_count;
    struct perf_sample sample;
    if (!perf_record_parse_sample(record, sample_type_of(sampler, event), &sample))
        return;
    sample.period = period_of(sampler, ring, &sample);
    struct process_tree *const tree = sampler->options.tree;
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
        sampler->lost_records += perf_record_lost_count(record);
        sampler->is_out_of_step |= ring < sampler->cpu_count;
    } else if (record->type == PERF_RECORD_THROTTLE) {
        sampler->throttles++;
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
    perf_rings_drain(sampler->rings.items, sampler->rings.count, clock_now_ns(), handle_record,
                     sampler);
}

static void list_scope(const struct scope_sampler *sampler, struct pid_list *processes)
{
    if (!follows_threads(sampler)) {
        proc_list_processes(processes);
        return;
    }
    vector_push(processes, sampler->options.scope.pid);
    for (size_t i = 0; i < processes->count; i++)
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
        const size_t counters_before = sampler->counters.count;
        struct error *const error = open_events(sampler, *tid);
        /* A descendant may be set-uid. */
        if (error && (error->errnum != EACCES || status.pid == sampler->options.scope.pid))
            return error;
        error_destroy(error);
        if (sampler->counters.count == counters_before)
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

static struct error *open_cgroup(const struct scope_sampler *sampler, int *cgroup)
{
    const char *const path = sampler->options.scope.cgroup;
    TRY(cgroup_open(path, cgroup));
    struct perf_event_attr attributes = idle_attributes();
    AUTO_CLOSE int fd =
        perf_event_open(&attributes, *cgroup, sampler->cpus[0], PERF_FLAG_PID_CGROUP);
    if (fd >= 0 || errno != ENOENT)
        return NULL;
    return error_remedy(error_new("perf's controller is not active in the cgroup %s", path),
                        "Enable any controller below the root, as systemd does: "
                        "echo +pids > /sys/fs/cgroup/cgroup.subtree_control");
}

static struct error *start(struct scope_sampler *sampler)
{
    const struct scope *const scope = &sampler->options.scope;
    AUTO_CLOSE int cgroup = -1;
    if (scope->kind == SCOPE_CGROUP)
        TRY(open_cgroup(sampler, &cgroup));
    TRY(open_rings(sampler));
    if (scope->kind == SCOPE_COMMAND) {
        process_tree_add_thread(sampler->options.tree, scope->pid, scope->pid, NULL);
        return open_events(sampler, scope->pid);
    }
    if (scope->kind != SCOPE_PROCESS) {
        TRY(open_events(sampler, cgroup));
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
    sampler->sample_type = idle_attributes().sample_type;
    if (options->with_stacks)
        sampler->sample_type |=
            PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (kernel_gives_cgroups())
        sampler->sample_type |= PERF_SAMPLE_CGROUP;
    sampler->cpu_count = perf_online_cpus(&sampler->cpus);
    sampler->ready = epoll_create1(EPOLL_CLOEXEC);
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
    vector_for_each (counter, &sampler->counters)
        close(counter->fd);
    vector_deinit(&sampler->counters);
    vector_deinit(&sampler->overdue);
    map_deinit(&sampler->varying);
    close_rings(sampler);
    file_close(&sampler->ready);
    free(sampler->cpus);
    free(sampler);
}

int scope_sampler_fd(const struct scope_sampler *sampler)
{
    return sampler->ready;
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

static void vary_periods(struct scope_sampler *sampler)
{
    vector_for_each (index, &sampler->overdue) {
        struct counter *const counter = &sampler->counters.items[*index];
        uint64_t period = sampled_event_random_period(&sampler->options.events[counter->event]);
        if (ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
            counter->period = period;
        counter->samples = 0;
    }
    sampler->overdue.count = 0;
}

uint64_t scope_sampler_drain(struct scope_sampler *sampler)
{
    sampler->saw_mapping = false;
    drain_rings(sampler);
    vary_periods(sampler);
    if (sampler->is_out_of_step && clock_now_ns() - sampler->caught_up_ns >= NS_PER_SECOND) {
        catch_up(sampler);
        sampler->caught_up_ns = clock_now_ns();
        sampler->is_out_of_step = false;
    }
    return sampler->saw_mapping ? BUSY_INTERVAL_NS : QUIET_INTERVAL_NS;
}

struct sampler_totals scope_sampler_totals(const struct scope_sampler *sampler)
{
    struct event_totals sums[REFERENCE + 1] = {0};
    vector_for_each (counter, &sampler->counters) {
        uint64_t values[3];
        if (read(counter->fd, values, sizeof values) != sizeof values)
            continue;
        sums[counter->event].events += values[0];
        sums[counter->event].enabled_ns += values[1];
        sums[counter->event].counted_ns += values[2];
    }
    struct sampler_totals totals = {.lost_records = sampler->lost_records,
                                    .throttles = sampler->throttles};
    for (size_t i = 0; i < sampler->options.event_count; i++) {
        totals.of[i] = sums[i];
        /* A thread's event on one CPU is also "enabled" while the thread runs on another. */
        if (!sampled_event_needs_counter(&sampler->options.events[i]))
            totals.of[i].enabled_ns = sums[i].counted_ns;
        else if (follows_threads(sampler))
            totals.of[i].enabled_ns = sums[REFERENCE].counted_ns;
    }
    return totals;
}
