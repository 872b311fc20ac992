#include "events/scope/counters.h"

#include "base/file.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

enum {
    RING_SIZE = 512 << 10,
    STACK_RING_SIZE = 16 << 20,
    ALL_STACK_RINGS_SIZE = 256 << 20,
    SMALLEST_RING_SIZE = 8 << 10,
    STACK_BYTES = 32 << 10,
    SPARE_DESCRIPTORS = 32,    /* for images, the database and clients */
    SAMPLES_OF_A_PERIOD = 240, /* a change forgets half a period on average */
};

/* In place of an event's index: a software event that runs whenever its thread does. */
#define REFERENCE MOST_SAMPLED_EVENTS

static bool follows_threads(const struct scope_counters *counters)
{
    return scope_follows_threads(&counters->options->scope);
}

static uint64_t counter_key(const struct scope_counters *counters, pid_t tid, size_t ring)
{
    return map_pair(follows_threads(counters) ? (uint32_t)tid : 0, (uint32_t)ring);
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

static void ask_for_tracking(const struct scope_counters *counters,
                             struct perf_event_attr *attributes)
{
    perf_record_ask_for_tracking(attributes);
    attributes->cgroup = (counters->sample_type & PERF_SAMPLE_CGROUP) != 0;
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
uint64_t scope_counters_sample_type(const struct scope_counters *counters, size_t event)
{
    return counters->sample_type |
           (counters->options->events[event].varies ? PERF_SAMPLE_PERIOD : 0);
}

static struct perf_event_attr attributes_of(const struct scope_counters *counters, size_t index)
{
    struct perf_event_attr attributes = idle_attributes();
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.inherit = follows_threads(counters);
    attributes.inherit_thread = counters->options->scope.no_children;
    /* A thread made while an event is being turned on may inherit it as off. */
    attributes.disabled = attributes.enable_on_exec =
        counters->options->scope.kind == SCOPE_COMMAND;
    if (index == REFERENCE)
        return attributes;
    const struct sampled_event *const event = &counters->options->events[index];
    attributes.type = event->kind.type;
    attributes.config = event->kind.config;
    attributes.sample_period = sampled_event_random_period(event, SPREAD_OF_FIRST_PERIOD);
    attributes.sample_type = scope_counters_sample_type(counters, index);
    /* A hardware counter stands still in an idle CPU anyway, and some refuse this bit. */
    attributes.exclude_idle = !sampled_event_needs_counter(event);
    if (counters->options->with_stacks) {
        attributes.sample_regs_user = PERF_REGISTER_MASK;
        attributes.sample_stack_user = STACK_BYTES;
        attributes.exclude_callchain_user = 1;
        attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    }
    if (index == 0 && follows_threads(counters))
        ask_for_tracking(counters, &attributes);
    return attributes;
}

static struct error *refusal(const struct scope_counters *counters, int errnum)
{
    if (follows_threads(counters) || (errnum != EACCES && errnum != EPERM))
        return perf_explain_refusal(errnum);
    return error_remedy(
        error_wrap(perf_explain_refusal(errnum), "cannot sample %s",
                   counters->options->scope.cgroup ? "a cgroup" : "the whole machine"),
        "That needs root, or CAP_PERFMON and a level below 3. Without them, name what to sample: "
        "--pid PID, or -- COMMAND.");
}

static void close_rings(struct scope_counters *counters)
{
    vector_for_each (ring, &counters->rings)
        perf_ring_unmap(ring);
    vector_for_each (owner, &counters->owners)
        close(*owner);
    vector_deinit(&counters->rings);
    vector_deinit(&counters->owners);
}

static struct error *open_rings_of_size(struct scope_counters *counters, size_t size)
{
    for (size_t i = 0; i < counters->options->event_count * counters->cpu_count; i++) {
        struct perf_event_attr attributes = idle_attributes();
        attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
        attributes.watermark = 1;
        attributes.wakeup_watermark = (uint32_t)size / (counters->options->with_stacks ? 8 : 4);
        if (i < counters->cpu_count && !follows_threads(counters))
            ask_for_tracking(counters, &attributes);
        const int owner = perf_event_open(&attributes, follows_threads(counters) ? getpid() : -1,
                                          counters->cpus[i % counters->cpu_count], 0);
        if (owner < 0)
            return refusal(counters, errno);
        vector_push(&counters->owners, owner);
        struct perf_ring ring;
        TRY(perf_ring_map(owner, size, &ring));
        vector_push(&counters->rings, ring);
        epoll_ctl(counters->ready, EPOLL_CTL_ADD, owner, &(struct epoll_event){EPOLLIN});
    }
    return NULL;
}

/* As large as the locked-memory limit allows. */
static struct error *open_rings(struct scope_counters *counters)
{
    const bool with_stacks = counters->options->with_stacks;
    size_t size = with_stacks ? STACK_RING_SIZE : RING_SIZE;
    while (size > RING_SIZE &&
           size * counters->options->event_count * counters->cpu_count > ALL_STACK_RINGS_SIZE)
        size /= 2;
    for (;; size /= 2) {
        struct error *const error = open_rings_of_size(counters, size);
        if (!error || counters->owners.count == counters->rings.count ||
            size == (with_stacks ? 4 * STACK_BYTES : SMALLEST_RING_SIZE))
            return error;
        error_destroy(error);
        close_rings(counters);
    }
}

static struct error *open_event(struct scope_counters *counters, size_t event, int target)
{
    const enum scope_kind kind = counters->options->scope.kind;
    for (size_t i = 0; i < counters->cpu_count; i++) {
        struct perf_event_attr attributes = attributes_of(counters, event);
        const bool is_stand_in = cpu_list_has(&counters->cpus_without[event], counters->cpus[i]);
        if (is_stand_in) {
            attributes.type = PERF_TYPE_SOFTWARE;
            attributes.config = PERF_COUNT_SW_DUMMY;
        }
        const int fd = perf_event_open(&attributes, target, counters->cpus[i],
                                       kind == SCOPE_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
        if (fd >= 0 && fd >= getdtablesize() - SPARE_DESCRIPTORS) {
            close(fd);
            return perf_explain_refusal(EMFILE);
        }
        if (fd < 0 && errno == ESRCH)
            return NULL;
        if (fd < 0)
            return error_wrap(refusal(counters, errno), "cannot count %s",
                              counters->options->events[event % REFERENCE].name);
        const size_t ring = event * counters->cpu_count + i;
        if (event != REFERENCE && counters->options->events[event].varies)
            map_insert(&counters->varying, counter_key(counters, target, ring))->value =
                counters->opened.count;
        vector_push(&counters->opened,
                    {fd, event, attributes.sample_period, .is_stand_in = is_stand_in});
        if (event != REFERENCE &&
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, counters->owners.items[ring]) != 0)
            return error_errno(errno, "cannot start a perf event");
    }
    return NULL;
}

struct error *scope_counters_add(struct scope_counters *counters, int target)
{
    bool may_share_counters = false;
    for (size_t event = 0; event < counters->options->event_count; event++) {
        TRY(open_event(counters, event, target));
        may_share_counters |= sampled_event_needs_counter(&counters->options->events[event]);
    }
    return may_share_counters && follows_threads(counters) ? open_event(counters, REFERENCE, target)
                                                           : NULL;
}

static struct error *open_cgroup(const struct scope_counters *counters, int *cgroup)
{
    const char *const path = counters->options->scope.cgroup;
    TRY(cgroup_open(path, cgroup));
    struct perf_event_attr attributes = idle_attributes();
    AUTO_CLOSE int fd =
        perf_event_open(&attributes, *cgroup, counters->cpus[0], PERF_FLAG_PID_CGROUP);
    if (fd >= 0 || errno != ENOENT)
        return NULL;
    return error_remedy(error_new("perf's controller is not active in the cgroup %s", path),
                        "Enable any controller below the root, as systemd does: "
                        "echo +pids > /sys/fs/cgroup/cgroup.subtree_control");
}

struct error *scope_counters_open(struct scope_counters *counters)
{
    const uint64_t stacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    counters->sample_type = idle_attributes().sample_type |
                            (counters->options->with_stacks ? stacks : 0) |
                            (kernel_gives_cgroups() ? PERF_SAMPLE_CGROUP : 0);
    counters->cpu_count = perf_online_cpus(&counters->cpus);
    for (size_t i = 0; i < counters->options->event_count; i++)
        perf_cpus_without_event(&counters->options->events[i].kind, &counters->cpus_without[i]);
    AUTO_CLOSE int cgroup = -1;
    if (counters->options->scope.kind == SCOPE_CGROUP)
        TRY(open_cgroup(counters, &cgroup));
    TRY(open_rings(counters));
    return follows_threads(counters) ? NULL : scope_counters_add(counters, cgroup);
}

void scope_counters_close(struct scope_counters *counters)
{
    vector_for_each (counter, &counters->opened)
        close(counter->fd);
    vector_deinit(&counters->opened);
    vector_deinit(&counters->overdue);
    map_deinit(&counters->varying);
    close_rings(counters);
    vector_deinit(&counters->owners_enabled_ns);
    free(TAKE(counters->cpus));
    for (size_t i = 0; i < COUNT_OF(counters->cpus_without); i++)
        vector_deinit(&counters->cpus_without[i]);
}

/* After a change, the kernel goes on reporting a clock's first period. */
uint64_t scope_counters_period_of(struct scope_counters *counters, size_t ring,
                                  const struct perf_sample *sample)
{
    const struct map_entry *const entry =
        map_find(&counters->varying, counter_key(counters, sample->origin.tid, ring));
    if (!entry)
        return sample->period ?: counters->options->events[ring / counters->cpu_count].period;
    struct counter *const counter = &counters->opened.items[entry->value];
    if (++counter->samples == SAMPLES_OF_A_PERIOD)
        vector_push(&counters->overdue, entry->value);
    return counter->period;
}

void scope_counters_vary_periods(struct scope_counters *counters)
{
    vector_for_each (index, &counters->overdue) {
        struct counter *const counter = &counters->opened.items[*index];
        uint64_t period = sampled_event_random_period(&counters->options->events[counter->event],
                                                      SPREAD_OF_LATER_PERIOD);
        if (ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
            counter->period = period;
        counter->samples = 0;
    }
    counters->overdue.count = 0;
}

/* An event that the kernel has ended is no longer enabled, so its clock stands still. */
bool scope_counters_have_cpus_changed(struct scope_counters *counters)
{
    AUTO_FREE int *online = NULL;
    bool has_changed = perf_online_cpus(&online) != counters->cpu_count ||
                       counters->owners.count < counters->cpu_count;
    vector_resize(&counters->owners_enabled_ns, counters->cpu_count);
    for (size_t i = 0; i < counters->cpu_count && !has_changed; i++) {
        uint64_t values[2];
        has_changed = read(counters->owners.items[i], values, sizeof values) != sizeof values ||
                      values[1] == counters->owners_enabled_ns.items[i];
        counters->owners_enabled_ns.items[i] = values[1];
    }
    return has_changed;
}

void scope_counters_add_totals(const struct scope_counters *counters, struct sampler_totals *totals)
{
    struct event_totals sums[REFERENCE + 1] = {0};
    vector_for_each (counter, &counters->opened) {
        uint64_t values[3];
        if (read(counter->fd, values, sizeof values) != sizeof values)
            continue;
        sums[counter->event].events += values[0];
        sums[counter->event].enabled_ns += values[1];
        sums[counter->event].counted_ns += counter->is_stand_in ? 0 : values[2];
    }
    for (size_t i = 0; i < counters->options->event_count; i++) {
        /* A thread's event on one CPU is also "enabled" while the thread runs on another. */
        if (!sampled_event_needs_counter(&counters->options->events[i]))
            sums[i].enabled_ns = sums[i].counted_ns;
        else if (follows_threads(counters))
            sums[i].enabled_ns = sums[REFERENCE].counted_ns;
        totals->of[i].events += sums[i].events;
        totals->of[i].enabled_ns += sums[i].enabled_ns;
        totals->of[i].counted_ns += sums[i].counted_ns;
    }
}
