#include "collect/dprof/data_addresses.h"

#include "base/clock.h"
#include "collect/dprof/findings.h"
#include "collect/provenance.h"
#include "profile/memory_keys.h"
#include "target/signals.h"

#include <inttypes.h>

enum {
    STACK_BYTES = 2048,            /* enough for the spills and return addresses of a few frames */
    MOST_DELAY_NS = 8 * NS_PER_MS, /* the target's memory moves on meanwhile */
    LATEST_SAMPLE_NS = 50 * NS_PER_MS, /* beyond two intervals, as the heartbeat sees it */
    SHARING_WINDOW_NS = 20 * NS_PER_MS,
    SHARING_WINDOW_INTERVALS = 3,
    MOST_TICKS_PER_FINDING = 4, /* more would make one chance address look hot */
};

#define FOUND_NO_REGISTERS FOUND_LOST_PREFIX "no registers were sampled"

static void count_without_finding(struct collector *collector, struct thread *thread,
                                  struct activity activity, uint64_t count)
{
    const bool in_kernel = activity.state == THREAD_IN_KERNEL;
    const char *const marker = activity.token == GUEST_TOKEN ? MARKER_GUEST
                               : in_kernel                   ? "[kernel]"
                                                             : "[unknown]";
    struct data_sample sample =
        collector_sample_of(collector, thread, in_kernel ? FOUND_KERNEL : FOUND_NO_REGISTERS);
    sample.location = profile_intern_marker(collector->profile, marker);
    sample.samples = (int64_t)count;
    data_tally_add(&collector->tally, &sample);
}

static void count(void *context, struct thread *thread, const struct stretch *stretch)
{
    struct collector *const collector = context;
    struct thread_data *const state = findings_of_thread(thread);
    const struct activity activity = stretch->activity;
    const uint64_t ticks = samples_in(stretch->length_ns, collector->options->source.interval_ns,
                                      &collector->carry_ns[activity.state]);
    if (!ticks || !collector_is_on(collector, activity.token ? state->time_ns : stretch->start_ns))
        return;
    const bool has_finding =
        activity.token == FINDING_TOKEN && state->sample_count && activity.state == THREAD_RUNNING;
    const uint64_t found = has_finding ? MIN(ticks, MOST_TICKS_PER_FINDING) : 0;
    if (found < ticks)
        count_without_finding(collector, thread, activity, ticks - found);
    if (!found)
        return;
    state->turn++;
    collector->nearby_samples += state->is_nearby ? found : 0;
    for (size_t i = 0; i < state->sample_count; i++) {
        struct data_sample *const sample = &state->samples[i];
        sample->count = (int64_t)found;
        sample->samples = i == state->turn % state->sample_count ? sample->count : 0;
        const bool may_share = sample->access.direction && thread->process->threads.count > 1;
        if (collector->probed && sample->access.direction) {
            heap_objects_add(&collector->heap,
                             (struct waiting_sample){*sample, state->time_ns, may_share});
            continue;
        }
        data_tally_add(&collector->tally, sample);
        if (may_share)
            sharing_watch_add(&collector->sharing, sample, state->time_ns);
    }
}

static void toggle(struct collector *collector, enum signal_receiver receiver)
{
    const uint64_t now = clock_now_ns();
    if (pause_switch_throw(&collector->pause, receiver, now) && collector->options->toggled)
        collector->options->toggled(collector_is_on(collector, now));
}

static void signal_intercepted(void *context)
{
    toggle(context, RECEIVER_TARGET);
}

static void take_signals(void *context)
{
    struct collector *const collector = context;
    const int signal = collector->options->source.intercepted_signal;
    for (unsigned left = signal ? signals_take_count(signal) : 0; left; left--)
        toggle(collector, RECEIVER_PROFKIT);
}

static bool heartbeat(void *context, uint64_t now_ns)
{
    struct collector *const collector = context;
    if (!collector->probed) {
        take_signals(collector);
        return true;
    }
    heap_objects_settle(&collector->heap,
                        now_ns - 2 * collector->options->source.interval_ns - LATEST_SAMPLE_NS);
    return probed_run_goes_on(collector->probed);
}

static void add_shared_use(void *context, const struct data_sample *use, int64_t interleavings)
{
    struct collector *const collector = context;
    struct data_sample named = *use;
    heap_objects_name(&collector->heap, &named.object);
    data_tally_add_shared(&collector->tally, &named, interleavings);
}

static void describe(const struct collector *collector)
{
    struct profile *const profile = collector->profile;
    const struct data_options *const options = collector->options;
    profile_set_property(profile, PROPERTY_BUCKET_SIZE, "%" PRIu64, options->bucket_size);
    profile_set_property(profile, PROPERTY_THREAD_COUNT, "%" PRIu32, collector->tree.next_ordinal);
    profile_set_property(profile, PROPERTY_NEARBY_SAMPLES, "%" PRIu64, collector->nearby_samples);
    if (collector->has_sampled && !collector->has_resolved_bounds)
        profile_warn(profile, "No sample could lie within the bounds: a symbol was not found in "
                              "any loaded image, or a minimum came out above its maximum.");
    if (options->source.intercepted_signal && !collector->pause.times_ns.count)
        profile_warn(profile, "Sampling was paused throughout: no SIGUSR1 came.");
}

/* Page faults need no emulation, and come in bursts that small samples get through the rings. */
static bool gives_addresses(const struct perf_event_kind *event)
{
    return event && event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_PAGE_FAULTS ||
            event->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            event->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static struct error *sample_with_probes(struct collector *collector,
                                        const struct source_options *source,
                                        const struct sample_sink *sink, pid_t pid,
                                        struct launch *launch, struct source_result *out)
{
    const struct probe_options probes = {.launch = launch,
                                         .pid = pid,
                                         .duration_ns = source->duration_ns,
                                         .trusts_seccomp = collector->options->trusts_seccomp,
                                         .no_children = source->no_children,
                                         .on_attached = collector->options->on_attached};
    const struct probed_request request = {
        probes, source, sink, take_signals, &collector->tree, &collector->heap.history};
    TRY(probed_run_sample(collector->probed, &request, collector->profile, out));
    heap_objects_finish(&collector->heap, collector->probed->sites);
    return NULL;
}

static struct error *run(struct collector *collector, pid_t pid, struct launch *launch)
{
    struct source_options options = collector->options->source;
    options.cpu_only = options.user_only = options.counts_at_once = true;
    options.stack_bytes = gives_addresses(options.event) ? sizeof(uint64_t) : STACK_BYTES;
    options.most_delay_ns = MOST_DELAY_NS;
    const struct sample_sink sink = {
        .context = collector,
        .capture = findings_capture,
        .count = count,
        .thread_ending = findings_forget_thread,
        .process_ending = findings_forget_process,
        .heartbeat = heartbeat,
        .signal_intercepted = signal_intercepted,
        .data_mapped = findings_note_mapping,
    };
    struct source_result result = {0};
    TRY(collector->probed
            ? sample_with_probes(collector, &options, &sink, pid, launch, &result)
            : thread_sampler_run(&options, &sink, &collector->tree, pid, launch, &result));
    /* The kernel's totals go on while sampling is paused. */
    result.has_books &= !options.intercepted_signal;
    provenance_record_source(collector->profile, &result);
    describe(collector);
    return NULL;
}

struct error *data_addresses_collect(const struct data_options *options, pid_t pid,
                                     struct launch *launch, struct profile *profile)
{
    struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(profile, &(struct symbolizer_options){0}, &symbolizer));
    provenance_record_run(profile, TOOL_DPROF);
    provenance_record_process(profile, pid, launch);

    CLEANUP(probed_run_deinit) struct probed_run probed = {0};
    struct collector collector = {
        .options = options,
        .profile = profile,
        .probed = options->names_blocks ? &probed : NULL,
        .heap = {&collector.tally, &collector.sharing},
        .finder = access_finder_create(),
        .namer.profile = profile,
        .sharing.window_ns =
            MAX(SHARING_WINDOW_NS, SHARING_WINDOW_INTERVALS * options->source.interval_ns),
    };
    collector.walker = stack_walker_create(&collector.tree);
    stack_walker_write_to(collector.walker, profile, symbolizer);
    data_tally_init(&collector.tally, profile, options->bucket_size);

    struct error *const error = run(&collector, pid, launch);

    sharing_watch_finish(&collector.sharing, add_shared_use, &collector);
    heap_objects_deinit(&collector.heap);
    data_tally_finish(&collector.tally);
    symbolizer_finish(symbolizer);
    vector_deinit(&collector.pause.times_ns);
    object_namer_deinit(&collector.namer);
    access_finder_destroy(collector.finder);
    stack_walker_destroy(collector.walker);
    symbolizer_destroy(symbolizer);
    process_tree_deinit(&collector.tree);
    return error;
}
