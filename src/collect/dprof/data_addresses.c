#include "collect/dprof/data_addresses.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "collect/dprof/heap_objects.h"
#include "collect/dprof/pause_switch.h"
#include "collect/dprof/probed_run.h"
#include "collect/provenance.h"
#include "collect/stack_walker.h"
#include "profile/memory_keys.h"
#include "target/signals.h"
#include "target/thread_code.h"

#include <inttypes.h>

enum {
    STACK_BYTES = 2048,            /* enough for the spills and return addresses of a few frames */
    MOST_DELAY_NS = 8 * NS_PER_MS, /* the target's memory moves on meanwhile */
    LATEST_SAMPLE_NS = 50 * NS_PER_MS, /* beyond two intervals, as the heartbeat sees it */
    SHARING_WINDOW_NS = 20 * NS_PER_MS,
    SHARING_WINDOW_INTERVALS = 3,
    MOST_CALLERS = 5, /* enough to leave std::lock_guard, where nothing is inlined */
    /* Ticks go to the thread's latest finding. Late ones would be a guess with any snapshot. */
    FINDING_TOKEN = 1,
    GUEST_TOKEN,
    MOST_TICKS_PER_FINDING = 4, /* more would make one chance address look hot */
};

static const char *const FINDING_NAMES[] = {
    [FINDING_EVENT] = FOUND_EVENT,
    [FINDING_REGISTERS] = FOUND_REGISTERS,
    [FINDING_REPLAY] = FOUND_REPLAY,
    [FINDING_NEXT_EXECUTION] = FOUND_NEXT,
    [FINDING_NO_MEMORY] = FOUND_NO_MEMORY,
    [FINDING_NO_CODE] = FOUND_LOST_PREFIX "the code could not be read",
    [FINDING_NO_THREAD_POINTER] = FOUND_LOST_PREFIX "the thread pointer is unknown",
    [FINDING_VECTOR_ADDRESS] = FOUND_LOST_PREFIX "the address is in a vector or segment register",
    [FINDING_OVERWRITTEN] = FOUND_LOST_PREFIX "the address was overwritten",
    [FINDING_UNMAPPED] = FOUND_LOST_PREFIX "the memory had changed or gone",
};
#define FOUND_NO_MAPPING FOUND_LOST_PREFIX "the address is in no mapping"
#define FOUND_NO_REGISTERS FOUND_LOST_PREFIX "no registers were sampled"

struct process_data {
    uint64_t instance;
    struct process_objects objects;
    uint64_t modules_loaded_ns;
    struct address_range instructions, data;
    size_t resolved_modules; /* how many there were when the ranges were worked out */
};

struct thread_data {
    uint64_t instance;
    struct thread_objects objects;
    /* The latest snapshot, until its ticks come. */
    uint64_t time_ns;
    struct data_sample samples[MOST_ACCESSES];
    size_t sample_count;
    bool is_nearby;
    size_t turn; /* which of two accesses gets the next sample */
};

struct collector {
    const struct data_options *options;
    struct process_tree tree;
    struct profile *profile;
    struct stack_walker *walker;
    struct access_finder *finder;
    struct object_namer namer;
    struct data_tally tally;
    struct sharing_watch sharing;
    struct pause_switch pause;
    struct probed_run *probed; /* NULL without --heap */
    struct heap_objects heap;
    uint64_t nearby_samples;
    uint64_t carry_ns[THREAD_STATE_COUNT]; /* time that no sample stands for yet */
    bool has_sampled, has_resolved_bounds;
};

static void forget_process(void *context, struct process *process)
{
    (void)context;
    AUTO_FREE struct process_data *state = TAKE(process->data);
    if (state)
        data_map_deinit(&state->objects.map);
}

static void forget_thread(void *context, struct thread *thread)
{
    (void)context;
    AUTO_FREE struct thread_data *state = TAKE(thread->data);
    if (state)
        vector_deinit(&state->objects.blocks);
}

/* These two start afresh after an exec. */
static struct process_data *data_of_process(struct process *process)
{
    struct process_data *state = process->data;
    if (!state || state->instance != process->instance) {
        forget_process(NULL, process);
        process->data = state = memory_zeroed(1, sizeof *state);
        state->instance = process->instance;
        state->resolved_modules = SIZE_MAX;
    }
    return state;
}

static struct thread_data *data_of_thread(struct thread *thread)
{
    struct thread_data *state = thread->data;
    if (!state || state->instance != thread->process->instance) {
        forget_thread(NULL, thread);
        thread->data = state = memory_zeroed(1, sizeof *state);
        state->instance = thread->process->instance;
    }
    return state;
}

static void note_mapping(void *context, struct process *process, const struct proc_mapping *mapping)
{
    (void)context;
    data_map_add(&data_of_process(process)->objects.map, mapping);
}

static const struct process_data *with_bounds(struct collector *collector, struct process *process)
{
    struct process_data *const state = data_of_process(process);
    const struct address_space *const space = &process->space;
    if (state->resolved_modules != space->modules.count) {
        state->resolved_modules = space->modules.count;
        const bool has_code =
            address_bounds_resolve(collector->options->instructions, space, &state->instructions);
        const bool has_data = address_bounds_resolve(collector->options->data, space, &state->data);
        collector->has_resolved_bounds |= has_code && has_data &&
                                          state->instructions.least <= state->instructions.most &&
                                          state->data.least <= state->data.most;
    }
    collector->has_sampled = true;
    return state;
}

static bool is_on(struct collector *collector, uint64_t time_ns)
{
    if (collector->probed && !probed_run_covers(collector->probed, time_ns))
        return false;
    return !collector->options->source.intercepted_signal ||
           pause_switch_is_on(&collector->pause, time_ns);
}

static struct data_sample sample_of(struct collector *collector, const struct thread *thread,
                                    const char *found)
{
    return (struct data_sample){
        .pid = thread->process->pid,
        .thread = thread->ordinal,
        .thread_name = profile_string(collector->profile, thread->name),
        .found = found,
    };
}

/* Without perf nothing reports a new library or program, so modules are read whenever the other
 * mappings have been, and when the sampled code is not what they say. */
static void update_modules(struct collector *collector, const struct thread *thread,
                           uint64_t address)
{
    struct process_data *const data = thread->process->data;
    struct address_space *const space = &thread->process->space;
    const struct module *const module = address_space_find(space, address);
    if (space->is_polled && (data->modules_loaded_ns != data->objects.loaded_ns || !module ||
                             !module_is_still_mapped(module, thread->tid)))
        address_space_load(space, &collector->tree.files, thread->tid);
    data->modules_loaded_ns = data->objects.loaded_ns;
}

static struct finding find_access(struct collector *collector, const struct snapshot *snapshot,
                                  const struct object_scope *scope)
{
    struct finder_sample sample = {snapshot->registers, snapshot->stack, snapshot->stack_size,
                                   snapshot->data_address};
    if (registers_has(&sample.registers, REGISTER_THREAD_POINTER))
        scope->own->thread_pointer = sample.registers.value[REGISTER_THREAD_POINTER];
    object_namer_observe(&collector->namer, scope, sample.registers.value[REGISTER_SP]);
    if (scope->own->thread_pointer)
        registers_set(&sample.registers, REGISTER_THREAD_POINTER, scope->own->thread_pointer);
    const struct code_source code = thread_code_source(snapshot->thread);
    return access_finder_find(collector->finder, &code, &sample);
}

/* Leaves in the thread's state one sample for each access within the bounds, or else just one. */
static void keep_finding(struct collector *collector, struct thread *thread,
                         const struct object_scope *scope, const struct finding *finding)
{
    struct thread_data *const state = thread->data;
    const struct process_data *const bounds = with_bounds(collector, thread->process);
    const bool is_wanted = address_range_holds(bounds->instructions, finding->instruction);
    struct data_sample sample = sample_of(collector, thread, FINDING_NAMES[finding->kind]);
    sample.location = stack_walker_locate(collector->walker, thread->process, finding->instruction,
                                          ADDRESS_SAMPLED);
    for (size_t i = 0; is_wanted && i < finding->access_count; i++) {
        if (!address_range_holds(bounds->data, finding->accesses[i].address))
            continue;
        struct data_sample *const kept = &state->samples[state->sample_count++];
        *kept = sample;
        kept->access = finding->accesses[i];
        kept->object = object_namer_name(&collector->namer, scope, kept->access.address);
        if (!kept->object.name) {
            kept->found = FOUND_NO_MAPPING;
            kept->access.direction = 0;
        }
    }
    state->is_nearby =
        state->sample_count && state->samples->access.direction && finding->is_nearby;
    if (state->sample_count)
        return;
    if (!is_wanted || finding->access_count)
        sample.found = FOUND_FILTERED;
    state->samples[state->sample_count++] = sample;
}

static void keep_probe_sample(struct collector *collector, const struct thread *thread)
{
    struct thread_data *const state = thread->data;
    struct data_sample sample = sample_of(collector, thread, FOUND_PROBES);
    sample.location = profile_intern_marker(collector->profile, "[probes]");
    state->samples[state->sample_count++] = sample;
    state->is_nearby = false;
}

/* Outer frames would only split one use into many. */
static uint32_t nearest_callers(struct profile *profile, uint32_t stack)
{
    uint32_t locations[MOST_CALLERS];
    size_t count = 0;
    for (; stack && count < MOST_CALLERS; stack = profile->stacks.items[stack].caller)
        locations[count++] = profile->stacks.items[stack].location;
    uint32_t nearest = 0;
    while (count)
        nearest = profile_intern_stack(profile, nearest, locations[--count]);
    return nearest;
}

/* A lock, or an atomic that is not inlined, is used at its caller's line. Unwinding reads tables
 * and adds names, so only samples that may be reported as false sharing pay for it. */
static void add_callers(struct collector *collector, const struct snapshot *snapshot,
                        struct thread_data *state)
{
    for (struct data_sample *sample = state->samples; sample < state->samples + state->sample_count;
         sample++) {
        if (!sample->access.direction || !sharing_watch_is_contended(&collector->sharing, sample))
            continue;
        const uint32_t stack = (uint32_t)stack_walker_capture(collector->walker, snapshot).token;
        sample->callers =
            nearest_callers(collector->profile, collector->profile->stacks.items[stack].caller);
    }
}

static struct capture capture(void *context, const struct snapshot *snapshot)
{
    struct collector *const collector = context;
    struct thread *const thread = snapshot->thread;
    struct thread_data *const state = data_of_thread(thread);
    state->time_ns = snapshot->time_ns;
    if (snapshot->kernel_frame_count && snapshot->kernel_frames[0] == PERF_FRAME_GUEST)
        return (struct capture){GUEST_TOKEN, false};
    if (!is_on(collector, snapshot->time_ns) || snapshot->in_kernel ||
        !registers_has(&snapshot->registers, REGISTER_PC))
        return (struct capture){FINDING_TOKEN, false};
    const struct object_scope scope = {thread, &data_of_process(thread->process)->objects,
                                       &state->objects};
    const uint64_t pc = snapshot->registers.value[REGISTER_PC];
    update_modules(collector, thread, pc);
    state->sample_count = 0;
    if (collector->probed && probed_run_has_code_at(collector->probed, thread, pc)) {
        keep_probe_sample(collector, thread);
        return (struct capture){FINDING_TOKEN, false};
    }
    const struct finding finding = find_access(collector, snapshot, &scope);
    keep_finding(collector, thread, &scope, &finding);
    add_callers(collector, snapshot, state);
    return (struct capture){FINDING_TOKEN, false};
}

static void count_without_finding(struct collector *collector, struct thread *thread,
                                  struct activity activity, uint64_t count)
{
    const bool in_kernel = activity.state == THREAD_IN_KERNEL;
    const char *const marker = activity.token == GUEST_TOKEN ? MARKER_GUEST
                               : in_kernel                   ? "[kernel]"
                                                             : "[unknown]";
    struct data_sample sample =
        sample_of(collector, thread, in_kernel ? FOUND_KERNEL : FOUND_NO_REGISTERS);
    sample.location = profile_intern_marker(collector->profile, marker);
    sample.samples = (int64_t)count;
    data_tally_add(&collector->tally, &sample);
}

static void count(void *context, struct thread *thread, const struct stretch *stretch)
{
    struct collector *const collector = context;
    struct thread_data *const state = data_of_thread(thread);
    const struct activity activity = stretch->activity;
    const uint64_t ticks = samples_in(stretch->length_ns, collector->options->source.interval_ns,
                                      &collector->carry_ns[activity.state]);
    if (!ticks || !is_on(collector, activity.token ? state->time_ns : stretch->start_ns))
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
        collector->options->toggled(is_on(collector, now));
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

static struct error *run(struct collector *collector, pid_t pid, struct launch *launch)
{
    struct source_options options = collector->options->source;
    options.cpu_only = options.user_only = options.counts_at_once = true;
    options.stack_bytes = gives_addresses(options.event) ? sizeof(uint64_t) : STACK_BYTES;
    options.most_delay_ns = MOST_DELAY_NS;
    const struct sample_sink sink = {
        .context = collector,
        .capture = capture,
        .count = count,
        .thread_ending = forget_thread,
        .process_ending = forget_process,
        .heartbeat = heartbeat,
        .signal_intercepted = signal_intercepted,
        .data_mapped = note_mapping,
    };
    struct source_result result = {0};
    if (collector->probed) {
        const struct data_options *const given = collector->options;
        const struct probed_request request = {
            {launch, pid, options.duration_ns, .trusts_seccomp = given->trusts_seccomp,
             .no_children = options.no_children, .on_attached = given->on_attached},
            &options,
            &sink,
            take_signals,
            &collector->tree,
            &collector->heap.history};
        TRY(probed_run_sample(collector->probed, &request, collector->profile, &result));
        heap_objects_finish(&collector->heap, collector->probed->sites);
    } else {
        TRY(thread_sampler_run(&options, &sink, &collector->tree, pid, launch, &result));
    }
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
