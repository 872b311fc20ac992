#include "collect/dprof/findings.h"

#include "profile/memory_keys.h"
#include "target/thread_code.h"

enum { MOST_CALLERS = 5 }; /* enough to leave std::lock_guard, where nothing is inlined */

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

void findings_forget_process(void *context, struct process *process)
{
    (void)context;
    AUTO_FREE struct process_data *state = TAKE(process->data);
    if (state)
        data_map_deinit(&state->objects.map);
}

void findings_forget_thread(void *context, struct thread *thread)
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
        findings_forget_process(NULL, process);
        process->data = state = memory_zeroed(1, sizeof *state);
        state->instance = process->instance;
        state->resolved_modules = SIZE_MAX;
    }
    return state;
}

struct thread_data *findings_of_thread(struct thread *thread)
{
    struct thread_data *state = thread->data;
    if (!state || state->instance != thread->process->instance) {
        findings_forget_thread(NULL, thread);
        thread->data = state = memory_zeroed(1, sizeof *state);
        state->instance = thread->process->instance;
    }
    return state;
}

void findings_note_mapping(void *context, struct process *process,
                           const struct proc_mapping *mapping)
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

bool collector_is_on(struct collector *collector, uint64_t time_ns)
{
    if (collector->probed && !probed_run_covers(collector->probed, time_ns))
        return false;
    return !collector->options->source.intercepted_signal ||
           pause_switch_is_on(&collector->pause, time_ns);
}

struct data_sample collector_sample_of(struct collector *collector, const struct thread *thread,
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
    struct data_sample sample =
        collector_sample_of(collector, thread, FINDING_NAMES[finding->kind]);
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
    struct data_sample sample = collector_sample_of(collector, thread, FOUND_PROBES);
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

struct capture findings_capture(void *context, const struct snapshot *snapshot)
{
    struct collector *const collector = context;
    struct thread *const thread = snapshot->thread;
    struct thread_data *const state = findings_of_thread(thread);
    state->time_ns = snapshot->time_ns;
    if (snapshot->kernel_frame_count && snapshot->kernel_frames[0] == PERF_FRAME_GUEST)
        return (struct capture){GUEST_TOKEN, false};
    if (!collector_is_on(collector, snapshot->time_ns) || snapshot->in_kernel ||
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
