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
    SPARE_DESCRIPTORS = 32, /* for images, the database and clients */
};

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
        "That needs root, or CAP_PERFMON and a level below 3. Without them, name what to sample: "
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
        attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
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
struct error *scope_counters_open_rings(struct scope_sampler *sampler)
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

struct error *scope_counters_open(struct scope_sampler *sampler, int target)
{
    bool may_share_counters = false;
    for (size_t event = 0; event < sampler->options.event_count; event++) {
        TRY(open_event(sampler, event, target));
        may_share_counters |= sampled_event_needs_counter(&sampler->options.events[event]);
    }
    return may_share_counters && follows_threads(sampler) ? open_event(sampler, REFERENCE, target)
                                                          : NULL;
}

struct error *scope_counters_open_cgroup(const struct scope_sampler *sampler, int *cgroup)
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

void scope_counters_close(struct scope_sampler *sampler)
{
    vector_for_each (counter, &sampler->counters)
        close(counter->fd);
    vector_deinit(&sampler->counters);
    vector_deinit(&sampler->overdue);
    map_deinit(&sampler->varying);
    close_rings(sampler);
    vector_deinit(&sampler->owners_enabled_ns);
    free(TAKE(sampler->cpus));
}

uint64_t scope_counters_sample_type(bool with_stacks)
{
    const uint64_t stacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    return idle_attributes().sample_type | (with_stacks ? stacks : 0) |
           (kernel_gives_cgroups() ? PERF_SAMPLE_CGROUP : 0);
}
