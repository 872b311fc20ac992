#include "events/threads/perf_set.h"

#include "base/file.h"
#include "events/perf/record.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum {
    KIB = 1024,
    /* Each thread needs an event for each stream and CPU. One takes some 2 KiB of the kernel's
     * memory, which no limit covers, and 10 us to open and close: at most 256 MiB and 1.5 s. */
    MOST_EVENTS = 128 * KIB,
    MOST_EVENTS_WITH_SWITCH_SAMPLES = MOST_EVENTS / 4,
    MOST_ATTACH_ROUNDS = 8,
    SWITCH_STACK_BYTES = 16 * KIB,
    SMALLEST_RING = 16 * KIB,
    MOST_RING_BYTES = 32 * KIB * KIB, /* over all CPUs */
    FEWEST_SAMPLES_IN_RING = 8,
    MOST_PRECISION = 2,
    SAMPLES_IN_FULL_RING = 128, /* enough while a large program's symbols are read */
    SMALLEST_FULL_RING = 512 * KIB,
};

static void ask_for_stack(struct perf_event_attr *attributes, uint32_t bytes, bool kernel_frames)
{
    attributes->sample_type |= PERF_SAMPLE_REGS_USER;
    attributes->sample_regs_user = PERF_REGISTER_MASK;
    attributes->sample_stack_user = bytes / 8 * 8;
    if (attributes->sample_stack_user)
        attributes->sample_type |= PERF_SAMPLE_STACK_USER;
    if (kernel_frames) {
        attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attributes->exclude_callchain_user = 1;
    }
}

static void describe_events(struct perf_set *set, const struct source_options *options,
                            bool at_exec)
{
    const bool sees_kernel = perf_access()->sees_kernel;
    const bool kernel_frames = sees_kernel && options->kernel_frames;
    const struct perf_event_kind clock = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
    const struct perf_event_kind *const kind = options->event ?: &clock;

    struct perf_event_attr *const samples = &set->attributes[STREAM_SAMPLES];
    *samples = perf_record_attributes(kind->type, kind->config);
    samples->sample_period = options->event ? options->event_period
                                            : options->interval_ns / source_oversampling(options);
    samples->sample_type |= options->event ? PERF_SAMPLE_ADDR : 0;
    samples->precise_ip = kind->type == PERF_TYPE_SOFTWARE ? 0 : MOST_PRECISION;
    ask_for_stack(samples, options->stack_bytes, kernel_frames);

    struct perf_event_attr *const tracking = &set->attributes[STREAM_TRACKING];
    *tracking = perf_record_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    tracking->context_switch = !options->event;
    perf_record_ask_for_tracking(tracking);

    struct perf_event_attr *const switches = &set->attributes[STREAM_SWITCH_SAMPLES];
    *switches = perf_record_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    switches->sample_period = 1;
    /* With kernel frames every wait would end in `schedule`. */
    ask_for_stack(switches, MIN(options->stack_bytes, SWITCH_STACK_BYTES), false);

    set->stream_count = sees_kernel && !options->cpu_only ? STREAM_COUNT : STREAM_SWITCH_SAMPLES;
    for (size_t i = 0; i < set->stream_count; i++) {
        set->attributes[i].inherit = 1;
        set->attributes[i].inherit_thread = options->no_children;
        /* A thread made while an event is being turned on may inherit it as off. The kernel swaps
         * the events of related threads, so that can spread to all later ones. */
        set->attributes[i].disabled = set->attributes[i].enable_on_exec = at_exec;
        set->attributes[i].exclude_kernel = !sees_kernel;
    }
}

static void close_rings(struct perf_set *set, size_t first_stream)
{
    for (size_t i = first_stream * set->cpu_count; set->rings && i < perf_set_ring_count(set);
         i++) {
        perf_ring_unmap(&set->rings[i]);
        file_close(&set->ring_fds[i]);
    }
}

static void drop_streams(struct perf_set *set, size_t first_stream)
{
    for (size_t i = first_stream; i < set->stream_count; i++) {
        vector_for_each (event, &set->events[i])
            close(event->fd);
        vector_deinit(&set->events[i]);
    }
    close_rings(set, first_stream);
    set->stream_count = MIN(set->stream_count, first_stream);
}

/* A ring belongs to an idle event on profkit itself, so that it outlives any thread of the target.
 */
static struct error *open_ring(struct perf_set *set, size_t index, size_t size)
{
    struct perf_event_attr owner = perf_record_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    owner.disabled = owner.exclude_kernel = owner.watermark = 1;
    owner.wakeup_watermark = (uint32_t)(size / 2);
    set->ring_fds[index] = perf_event_open(&owner, 0, set->cpus[index % set->cpu_count], 0);
    if (set->ring_fds[index] < 0)
        return perf_explain_refusal(errno);
    return perf_ring_map(set->ring_fds[index], size, &set->rings[index]);
}

/* The other rings shrink only once that of the samples has come down to them. */
static size_t ring_size(size_t stream, size_t for_samples)
{
    const size_t size = stream == STREAM_SAMPLES    ? for_samples
                        : stream == STREAM_TRACKING ? MIN(for_samples / 4, 512 * KIB)
                                                    : MIN(for_samples / 2, 1024 * KIB);
    return MAX(size, SMALLEST_RING);
}

static size_t full_ring_size(const struct perf_set *set, const struct source_options *options)
{
    const size_t sample_size = options->event ? SWITCH_STACK_BYTES : options->stack_bytes;
    /* Clearing a large ring would take longer than a short command does. */
    const size_t wanted = sample_size * SAMPLES_IN_FULL_RING / (options->is_short ? 2 : 1);
    size_t size = SMALLEST_FULL_RING;
    while (size < wanted)
        size *= 2;
    while (size > SMALLEST_FULL_RING && size * set->cpu_count > MOST_RING_BYTES)
        size /= 2;
    return size;
}

/* Halves the rings until they fit under the locked-memory limit. */
static struct error *open_rings(struct perf_set *set, size_t size)
{
    for (;; size /= 2) {
        struct error *error = NULL;
        for (size_t i = 0; i < perf_set_ring_count(set) && !error; i++)
            error = open_ring(set, i, ring_size(i / set->cpu_count, size));
        if (!error || (error->errnum != EPERM && error->errnum != ENOMEM) || size == SMALLEST_RING)
            return error;
        error_destroy(error);
        close_rings(set, 0);
    }
}

struct error *perf_set_init(struct perf_set *set, const struct source_options *options,
                            bool at_exec)
{
    *set = (struct perf_set){0};
    if (perf_access()->errnum)
        return perf_explain_refusal(perf_access()->errnum);
    describe_events(set, options, at_exec);
    set->cpu_count = perf_online_cpus(&set->cpus);
    if (options->event)
        perf_cpus_without_event(options->event, &set->cpus_without_event);
    set->rings = memory_zeroed(perf_set_ring_count(set), sizeof *set->rings);
    set->ring_fds = memory_resize(NULL, perf_set_ring_count(set), sizeof *set->ring_fds);
    memset(set->ring_fds, -1, perf_set_ring_count(set) * sizeof *set->ring_fds);
    TRY(open_rings(set, full_ring_size(set, options)));
    for (size_t i = 0; i < set->stream_count; i++) {
        const size_t room = set->rings[i * set->cpu_count].size / FEWEST_SAMPLES_IN_RING;
        set->attributes[i].sample_stack_user =
            (uint32_t)MIN(set->attributes[i].sample_stack_user, room);
    }
    return NULL;
}

void perf_set_deinit(struct perf_set *set)
{
    drop_streams(set, 0);
    vector_deinit(&set->cpus_without_event);
    free(set->rings);
    free(set->ring_fds);
    free(set->cpus);
    *set = (struct perf_set){0};
}

/* Counters differ in how precisely they can place a sample; the best that works is kept. */
static int open_most_precise(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    int fd = perf_event_open(attributes, tid, cpu, 0);
    while (fd < 0 && errno != ESRCH && errno != EMFILE && attributes->precise_ip) {
        attributes->precise_ip--;
        fd = perf_event_open(attributes, tid, cpu, 0);
    }
    return fd;
}

struct error *perf_set_add_thread(struct perf_set *set, pid_t tid)
{
    for (size_t i = 0; i < perf_set_ring_count(set); i++) {
        const size_t stream = i / set->cpu_count;
        const int cpu = set->cpus[i % set->cpu_count];
        if (stream == STREAM_SAMPLES && cpu_list_has(&set->cpus_without_event, cpu))
            continue;
        const int fd = open_most_precise(&set->attributes[stream], tid, cpu);
        if (fd < 0)
            return errno == ESRCH ? NULL : perf_explain_refusal(errno);
        vector_push(&set->events[stream], {fd, set->ring_fds[i]});
    }
    return NULL;
}

struct error *perf_set_connect(const struct perf_set *set)
{
    for (size_t stream = set->stream_count; stream-- > 0;)
        vector_for_each (event, &set->events[stream])
            if (ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, event->ring_fd) != 0)
                return perf_explain_refusal(errno);
    return NULL;
}

static void list_all_threads(const struct perf_set *set, pid_t pid, struct pid_list *threads)
{
    AUTO_FREE struct pid_list pids = {0};
    vector_push(&pids, pid);
    for (size_t i = 0; i < pids.count; i++) {
        if (pids.items[i] == getpid())
            continue;
        proc_list_threads(pids.items[i], threads);
        if (!set->attributes[STREAM_TRACKING].inherit_thread)
            proc_list_children(pids.items[i], &pids);
    }
}

size_t perf_set_most_threads(size_t cpu_count, size_t most_descriptors)
{
    return MIN(most_descriptors, MOST_EVENTS) / (STREAM_SWITCH_SAMPLES * cpu_count);
}

static struct error *make_room(struct perf_set *set, size_t threads, size_t most_descriptors)
{
    if (threads * perf_set_ring_count(set) > MIN(most_descriptors, MOST_EVENTS_WITH_SWITCH_SAMPLES))
        drop_streams(set, STREAM_SWITCH_SAMPLES);
    if (threads <= perf_set_most_threads(set->cpu_count, most_descriptors))
        return NULL;
    const size_t events = threads * perf_set_ring_count(set);
    if (events > MOST_EVENTS)
        return error_remedy(
            error_new("%zu threads on %zu CPUs would take too much kernel memory for perf", threads,
                      set->cpu_count),
            "Use --source ptrace.");
    /* Perf has only a part of the limit. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    const size_t enough = (events / MAX(most_descriptors, 1) + 1) * files.rlim_cur;
    return error_remedy(error_new("%zu threads need too many descriptors for perf", threads),
                        "Raise the hard limit ('ulimit -n %zu' as root), or use --source ptrace.",
                        enough);
}

/* A thread made meanwhile by one without the events lacks them too, so this goes round again. */
struct error *perf_set_add_tree(struct perf_set *set, pid_t pid, size_t most_descriptors)
{
    CLEANUP(map_deinit) struct map opened = {0};
    for (size_t round = 0, before = SIZE_MAX; round < MOST_ATTACH_ROUNDS && opened.count != before;
         round++) {
        AUTO_FREE struct pid_list threads = {0};
        list_all_threads(set, pid, &threads);
        TRY(make_room(set, threads.count, most_descriptors));
        before = opened.count;
        vector_for_each (tid, &threads) {
            if (map_insert(&opened, (uint32_t)*tid)->value++)
                continue;
            struct error *const error = perf_set_add_thread(set, *tid);
            /* A set-uid child must not cost the profile of its parent. */
            if (error && (*tid == pid || error->errnum != EACCES))
                return error;
            error_destroy(error);
        }
    }
    return NULL;
}

void perf_set_enable(struct perf_set *set, enum perf_stream stream, bool is_enabled)
{
    vector_for_each (event, &set->events[stream])
        ioctl(event->fd, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}
