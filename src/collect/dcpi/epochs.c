#include "collect/dcpi/epochs.h"

#include "base/clock.h"
#include "base/notice.h"
#include "base/text.h"
#include "collect/provenance.h"
#include "collect/stack_walker.h"
#include "profile/epoch_keys.h"

#include <inttypes.h>

/* The collector's `data` of a process. */
struct process_state {
    const char *label; /* from dcpilabel, or NULL */
    /* The label set of its samples, and what that was made from. */
    uint32_t labels, generation;
    uint64_t cgroup;
    char name[THREAD_NAME_SIZE];
};

static struct process_state *state_of(struct epoch_collector *collector, struct process *process)
{
    if (!process->data) {
        struct process_state *const state = process->data = memory_zeroed(1, sizeof *state);
        struct process *const parent = process_tree_process(&collector->tree, process->parent);
        if (parent)
            state->label = state_of(collector, parent)->label;
    }
    return process->data;
}

static uint32_t intern_labels(struct epoch_collector *collector, const char *name,
                              const char *cgroup, const char *label)
{
    const struct profile_label all[] = {
        {LABEL_PROCESS, name}, {LABEL_CGROUP, cgroup}, {LABEL_RUN, label}};
    struct profile_label known[COUNT_OF(all)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].text && *all[i].text)
            known[count++] = all[i];
    return profile_intern_labels(collector->profile, known, count);
}

static uint32_t labels_of(struct epoch_collector *collector, struct process *process,
                          uint64_t cgroup)
{
    struct process_state *const state = state_of(collector, process);
    if (state->generation != collector->generation || state->cgroup != cgroup ||
        !text_equal(state->name, process->name)) {
        state->generation = collector->generation;
        state->cgroup = cgroup;
        memcpy(state->name, process->name, sizeof state->name);
        state->labels = intern_labels(collector, process->name,
                                      cgroup_names_find(&collector->cgroups, cgroup, process->pid),
                                      state->label);
    }
    return state->labels;
}

static void add(struct epoch_collector *collector, size_t event, uint32_t stack, uint32_t labels,
                uint64_t samples, uint64_t period)
{
    int64_t *const values = profile_intern_sample(collector->profile, stack, labels) + 2 * event;
    values[0] += (int64_t)samples;
    values[1] += (int64_t)(samples * period);
}

static uint32_t stack_of(struct epoch_collector *collector, struct thread *thread,
                         const struct perf_sample *sample)
{
    if (collector->options.with_stacks && thread) {
        const struct snapshot snapshot = {.thread = thread,
                                          .time_ns = sample->origin.time_ns,
                                          .registers = sample->registers,
                                          .in_kernel = sample->in_kernel,
                                          .stack = sample->stack,
                                          .stack_size = sample->stack_size,
                                          .kernel_frames = sample->kernel_frames,
                                          .kernel_frame_count = sample->kernel_frame_count};
        if (sample->in_kernel ? sample->kernel_frame_count : sample->registers.known)
            return stack_walker_capture(collector->walker, &snapshot).token;
    }
    if (sample->ip == PERF_FRAME_GUEST)
        return profile_intern_stack(collector->profile, 0,
                                    profile_intern_marker(collector->profile, MARKER_GUEST));
    struct symbolizer *const symbolizer = collector->symbolizer;
    const uint32_t location =
        thread && !sample->in_kernel
            ? stack_walker_locate_sample(collector->walker, thread->process, sample->ip,
                                         sample->origin.time_ns)
            : symbolizer_locate(symbolizer, sample->in_kernel ? symbolizer_kernel(symbolizer) : 0,
                                sample->ip, ADDRESS_SAMPLED);
    return profile_intern_stack(collector->profile, 0, location);
}

static void count_sample(void *context, size_t event, struct thread *thread,
                         const struct perf_sample *sample)
{
    struct epoch_collector *const collector = context;
    struct process *const process =
        thread ? thread->process : process_tree_process(&collector->tree, sample->origin.pid);
    collector->saw_outsider |= !sample->origin.pid && !sample->in_kernel;
    const uint32_t labels =
        process
            ? labels_of(collector, process, sample->cgroup)
            : intern_labels(
                  collector, sample->origin.pid ? PROCESS_ENDED : NULL,
                  cgroup_names_find(&collector->cgroups, sample->cgroup, sample->origin.pid), NULL);
    add(collector, event, stack_of(collector, thread, sample), labels, 1, sample->period);
}

static void thread_started(void *context, struct thread *thread)
{
    state_of(context, thread->process);
}

/* Children that have no state yet take theirs now, while their parent's label is as it was. */
static void settle_children(struct epoch_collector *collector, const struct process *parent)
{
    map_for_each (entry, &collector->tree.processes) {
        struct process *const process = entry->pointer;
        if (process->parent == parent->pid && process != parent)
            state_of(collector, process);
    }
}

static void process_ending(void *context, struct process *process)
{
    struct epoch_collector *const collector = context;
    if (!collector->sampler && state_of(collector, process)->label)
        settle_children(collector, process);
    free(TAKE(process->data));
}

bool epoch_collector_label(struct epoch_collector *collector, pid_t pid, const char *label)
{
    struct process *const process = process_tree_process(&collector->tree, pid);
    if (!process)
        return false;
    settle_children(collector, process);
    struct process_state *const state = state_of(collector, process);
    state->label = string_pool_intern(&collector->labels, label);
    state->generation = 0;
    return true;
}

static struct capture capture(void *context, const struct snapshot *snapshot)
{
    struct epoch_collector *const collector = context;
    /* Even one frame goes through the walker, which notices a changed memory map. */
    struct capture result = stack_walker_capture(collector->walker, snapshot);
    if (!collector->options.with_stacks)
        result.token = profile_intern_stack(
            collector->profile, 0, collector->profile->stacks.items[result.token].location);
    return (struct capture){result.token + collector->tokens_before, false};
}

static void count_ticks(void *context, struct thread *thread, const struct stretch *stretch)
{
    struct epoch_collector *const collector = context;
    struct profile *const profile = collector->profile;
    /* It stands in for perf's clock, once the kernel has forgotten a process that has ended. */
    collector->described.of[0].events += stretch->length_ns;
    const uint64_t ticks =
        samples_in(stretch->length_ns, collector->events[0].period, &collector->carry_ns);
    if (!ticks)
        return;
    uint32_t stack = stretch->activity.token - collector->tokens_before;
    if (!stretch->activity.token || !stack || stack >= profile->stacks.count)
        stack =
            profile_intern_stack(profile, 0, profile_intern_marker(profile, MARKER_STACK_UNKNOWN));
    add(collector, 0, stack, labels_of(collector, thread->process, 0), ticks,
        collector->events[0].period);
}

struct sample_sink epoch_collector_sink(struct epoch_collector *collector)
{
    return (struct sample_sink){collector, capture, count_ticks, .process_ending = process_ending};
}

struct source_options epoch_collector_source_options(const struct epoch_collector *collector)
{
    struct source_options options = collector->options.source;
    options.interval_ns = collector->events[0].period;
    options.cpu_only = options.counts_at_once = true;
    /* The source would meet the same limits as the sampler did. */
    options.kind = SOURCE_PTRACE;
    return options;
}

static void set_figure(struct profile *profile, const char *prefix, const char *name,
                       uint64_t value)
{
    AUTO_FREE char *key = string_format("%s%s", prefix, name);
    if (value || profile_property(profile, key))
        profile_set_property(profile, key, "%" PRIu64, value);
}

/* A clock also counts the time that gave no sample. Each thread's last part of a period gives none,
 * which matters only where threads are short. Nor does a part of each switch, while the kernel
 * stops and starts the thread's timer: a tenth of a busy server's time, in a VM. */
static uint64_t unsampled(const struct epoch_collector *collector, size_t event, uint64_t ns,
                          uint64_t lost)
{
    const uint64_t period = collector->events[event].period;
    const uint64_t due = ns / period;
    const uint64_t seen =
        (uint64_t)profile_total(collector->profile, 2 * event + 1) / period + lost;
    return due > seen + MAX(due / 50, 10) ? due - seen : 0;
}

static size_t stored_events(const struct epoch_collector *collector)
{
    return collector->options.event_count - collector->has_added_clock;
}

size_t epoch_collector_stored_columns(const struct epoch_collector *collector)
{
    return 2 * stored_events(collector);
}

/* The number of events if there is none. */
static size_t first_clock(const struct epoch_collector *collector)
{
    size_t clock = 0;
    while (clock < collector->options.event_count &&
           !sampled_event_is_clock(&collector->events[clock]))
        clock++;
    return clock;
}

bool epoch_collector_has_clock(const struct epoch_collector *collector)
{
    return first_clock(collector) < collector->options.event_count;
}

static void keep_books(struct epoch_collector *collector)
{
    const size_t clock = first_clock(collector);
    uint64_t kernel_ns = 0;
    if (clock == stored_events(collector) ||
        !cpu_account_update(&collector->account, collector->described.of[clock].events, &kernel_ns))
        return;
    struct profile *const profile = collector->profile;
    profile_set_property(profile, PROPERTY_RUNNING_NS, "%" PRId64,
                         profile_total(profile, 2 * clock + 1));
    profile_set_property(profile, PROPERTY_KERNEL_CPU_NS, "%" PRIu64, kernel_ns);
}

void epoch_collector_describe(struct epoch_collector *collector)
{
    struct profile *const profile = collector->profile;
    collector->described_ns = clock_now_ns();
    profile->duration_ns = (int64_t)(collector->described_ns - collector->started_ns);
    profile_set_property(profile, PROPERTY_SOURCE, collector->sampler ? "perf" : "ptrace");
    if (!collector->sampler) {
        keep_books(collector);
        return;
    }
    if (!perf_access()->sees_kernel && !sampled_event_is_clock(&collector->events[0]))
        profile_warn(profile, "Events in the kernel are left out, as this user may not sample it.");
    const struct sampler_totals now = collector->described =
        scope_sampler_totals(collector->sampler);
    keep_books(collector);
    const struct sampler_totals *const before = &collector->at_start;
    const uint64_t lost = now.lost_records - before->lost_records;
    set_figure(profile, PROPERTY_LOST_PREFIX, "dropped by the kernel", lost);
    if (now.restarts > before->restarts)
        profile_warn(profile,
                     "A CPU came or went, so a few seconds of its samples may be missing.");
    if (collector->saw_outsider)
        profile_warn(
            profile,
            "dcpid runs in a PID namespace, so processes outside it have no names and no images.");
    if (now.throttles > before->throttles)
        profile_warn(profile, "The kernel held back an event that came too often, so its counts "
                              "are too low. Give it a longer period.");
    for (size_t i = 0; i < stored_events(collector); i++) {
        const struct sampled_event *const event = &collector->events[i];
        set_figure(profile, PROPERTY_ENABLED_PREFIX, event->name,
                   now.of[i].enabled_ns - before->of[i].enabled_ns);
        set_figure(profile, PROPERTY_COUNTED_PREFIX, event->name,
                   now.of[i].counted_ns - before->of[i].counted_ns);
        if (sampled_event_is_clock(event) && collector->options.scope.pid)
            set_figure(profile, PROPERTY_LOST_PREFIX,
                       perf_access()->sees_kernel
                           ? "time in thread switches, or in parts shorter than a period"
                           : "time in the kernel, which this user may not sample",
                       unsampled(collector, i, now.of[i].events - before->of[i].events, lost));
    }
}

void epoch_collector_resolve(struct epoch_collector *collector)
{
    const char *const of_stops =
        runtime_gaps_warn_in_epoch(stack_walker_gaps(collector->walker), collector->profile);
    if (of_stops && !collector->has_told_of_stops)
        notice("warning: %s", of_stops);
    collector->has_told_of_stops |= of_stops != NULL;
    symbolizer_resolve(collector->symbolizer);
    file_cache_sweep(&collector->tree.files);
}

static void add_columns(const struct epoch_collector *collector, struct profile *profile)
{
    for (size_t i = 0; i < collector->options.event_count; i++) {
        const struct sampled_event *const event = &collector->events[i];
        AUTO_FREE char *samples = string_format("%s" VALUE_SAMPLES_SUFFIX, event->name);
        profile_add_value_type(profile, samples, "count");
        profile_add_value_type(profile, event->name,
                               sampled_event_is_clock(event) ? "nanoseconds" : "count");
        set_figure(profile, PROPERTY_PERIOD_PREFIX, event->name, event->period);
        AUTO_FREE char *warning = perf_warn_of_cpus_without_event(&event->kind, event->name);
        if (warning)
            profile_warn(profile, "%s", warning);
    }
    profile->default_value = 1;
    profile->period_type = profile->value_types.items[1];
    profile->period = (int64_t)collector->events[0].period;
}

void epoch_collector_next_epoch(struct epoch_collector *collector)
{
    if (collector->profile)
        collector->tokens_before += (uint32_t)collector->profile->stacks.count;
    symbolizer_destroy(collector->symbolizer);
    profile_destroy(collector->profile);
    cgroup_names_deinit(&collector->cgroups);
    collector->generation++;
    collector->started_ns = collector->described_ns ?: clock_now_ns();
    collector->at_start = collector->described;
    cpu_account_next_span(&collector->account);

    struct profile *const profile = collector->profile = profile_create();
    provenance_record_run(profile, TOOL_DCPID);
    add_columns(collector, profile);
    const struct symbolizer_options options = {.skip_lines = collector->options.skip_lines,
                                               .trim_as_it_goes = true};
    /* It fails only on substitutions. */
    error_destroy(symbolizer_create(profile, &options, &collector->symbolizer));
    stack_walker_write_to(collector->walker, profile, collector->symbolizer);
}

static struct error *start_sampler(struct epoch_collector *collector)
{
    const struct epoch_collector_options *const options = &collector->options;
    if (perf_access()->errnum && options->scope.pid)
        return perf_explain_refusal(perf_access()->errnum);
    collector->tree.hooks = (struct process_hooks){collector, thread_started, NULL, process_ending};
    const struct scope_sampler_options sampler = {
        options->scope,   collector->events,   options->event_count, options->with_stacks,
        &collector->tree, &collector->cgroups, count_sample,         collector};
    cpu_account_init(&collector->account, &options->scope);
    return scope_sampler_create(&sampler, &collector->sampler);
}

static void prepare_for_source(struct epoch_collector *collector)
{
    process_tree_clear(&collector->tree);
    collector->tree.hooks = (struct process_hooks){0};
    collector->options.event_count = 1;
    collector->has_added_clock = false;
    struct sampled_event *const event = &collector->events[0];
    if (!sampled_event_is_clock(event))
        error_destroy(sampled_event_parse(EVENT_CPU_CLOCK, event));
    /* A source keeps one interval. */
    event->period = sampled_event_random_period(event, SPREAD_OF_FIRST_PERIOD);
    cpu_account_init(&collector->account, &collector->options.scope);
    epoch_collector_next_epoch(collector);
}

static struct error *start_sampling(struct epoch_collector *collector, bool has_given_events)
{
    const struct epoch_collector_options *const options = &collector->options;
    const bool suits_source =
        options->scope.pid &&
        (!has_given_events ||
         (options->event_count == 1 && sampled_event_is_clock(&collector->events[0])));
    if (options->source.kind == SOURCE_PTRACE && !suits_source)
        return error_usage("ptrace samples only " EVENT_CPU_CLOCK ", in a process or a command");
    if (options->source.kind != SOURCE_PTRACE) {
        struct error *const error = start_sampler(collector);
        if (!error || !options->scope.pid || options->source.kind == SOURCE_PERF)
            return error;
        if (!suits_source)
            return perf_access()->errnum
                       ? error_wrap(error, "only " EVENT_CPU_CLOCK " can be sampled here")
                       : error;
        collector->refusal = error;
    }
    prepare_for_source(collector);
    return NULL;
}

struct error *epoch_collector_create(const struct epoch_collector_options *options,
                                     struct epoch_collector **out)
{
    struct epoch_collector *const collector = memory_zeroed(1, sizeof *collector);
    collector->options = *options;
    collector->options.event_count = MAX(options->event_count, 1);
    for (size_t i = 0; i < collector->options.event_count; i++)
        collector->events[i] = options->event_count ? options->events[i] : sampled_event_default();
    collector->has_added_clock =
        options->needs_time && !options->event_count && !epoch_collector_has_clock(collector);
    if (collector->has_added_clock)
        error_destroy(sampled_event_parse(EVENT_CPU_CLOCK,
                                          &collector->events[collector->options.event_count++]));
    collector->walker = stack_walker_create(&collector->tree);
    stack_walker_follow_jit_dumps(collector->walker);
    if (options->with_stacks)
        stack_walker_use_runtimes(collector->walker, options->runtimes, NULL);
    epoch_collector_next_epoch(collector);
    struct error *const error = start_sampling(collector, options->event_count);
    if (error)
        epoch_collector_destroy(collector);
    else
        *out = collector;
    return error;
}

void epoch_collector_destroy(struct epoch_collector *collector)
{
    if (!collector)
        return;
    process_tree_clear(&collector->tree);
    scope_sampler_destroy(collector->sampler);
    stack_walker_destroy(collector->walker);
    symbolizer_destroy(collector->symbolizer);
    profile_destroy(collector->profile);
    process_tree_deinit(&collector->tree);
    cgroup_names_deinit(&collector->cgroups);
    string_pool_deinit(&collector->labels);
    error_destroy(collector->refusal);
    free(collector);
}
