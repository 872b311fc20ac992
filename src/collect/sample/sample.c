#include "collect/sample/sample.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/notice.h"
#include "collect/provenance.h"
#include "collect/stack_walker.h"
#include "profile/keys.h"

#include <inttypes.h>

/* A thread's distinct waits; beyond this, further futex addresses are not told apart. */
enum { MOST_ACTIVITIES_WITH_FUTEX = 64 };

static const uint64_t PROGRESS_EVERY_NS = 250 * NS_PER_MS;

/* A thread's `data`. Its labels wait for its end, since it may yet be given its name. */
struct tally {
    VECTOR(struct activity) activities; /* their tokens mean nothing */
    struct map times_ns;                /* by the activity's index and the stack */
};

struct identity {
    pid_t pid, tid;
};

struct sample_collector {
    struct source_options options;
    struct profile *profile;
    struct symbolizer *symbolizer;
    struct process_tree tree;
    struct stack_walker *walker;
    uint64_t runs;
    uint64_t carry_ns[THREAD_STATE_COUNT]; /* time that no sample stands for yet */
    uint64_t running_samples;              /* of this run */
    bool is_repeated, shows_progress;
    uint64_t started_ns, progress_ns;
    pid_t pid;
    uint32_t first_ordinal;             /* of this run */
    VECTOR(struct identity) identities; /* of the first run that had so many threads */
};

static struct capture capture(void *context, const struct snapshot *snapshot)
{
    return stack_walker_capture(((struct sample_collector *)context)->walker, snapshot);
}

static uint32_t activity_index(struct tally *tally, struct activity wanted)
{
    for (uint32_t i = 0; i < tally->activities.count; i++) {
        const struct activity *const known = &tally->activities.items[i];
        if (known->state == wanted.state && known->syscall == wanted.syscall &&
            known->futex == wanted.futex)
            return i;
    }
    if (wanted.futex && tally->activities.count >= MOST_ACTIVITIES_WITH_FUTEX)
        return activity_index(tally, (struct activity){0, wanted.state, wanted.syscall, 0});
    vector_push(&tally->activities, wanted);
    return (uint32_t)tally->activities.count - 1;
}

static void count(void *context, struct thread *thread, const struct stretch *stretch)
{
    (void)context;
    if (!thread->data)
        thread->data = memory_zeroed(1, sizeof(struct tally));
    struct tally *const tally = thread->data;
    const uint32_t activity = activity_index(tally, stretch->activity);
    map_insert(&tally->times_ns, map_pair(activity, stretch->activity.token))->value +=
        stretch->length_ns;
}

static struct identity identity_of(struct sample_collector *collector, const struct thread *thread)
{
    const size_t place = thread->ordinal - collector->first_ordinal;
    const struct identity own = {thread->process->pid, thread->tid};
    if (!collector->is_repeated)
        return own;
    vector_resize(&collector->identities, MAX(collector->identities.count, place + 1));
    if (!collector->identities.items[place].tid)
        collector->identities.items[place] = own;
    return collector->identities.items[place];
}

static uint32_t labels_of(struct sample_collector *collector, const struct thread *thread,
                          struct activity activity)
{
    static const char *const states[THREAD_STATE_COUNT] = {STATE_RUNNING, STATE_KERNEL,
                                                           STATE_RUNNABLE, STATE_BLOCKED};
    const struct identity identity = identity_of(collector, thread);
    char number[32];
    snprintf(number, sizeof number, "syscall %" PRId64, activity.syscall);
    const struct profile_label labels[] = {
        {LABEL_PID, NULL, identity.pid},
        {LABEL_TID, NULL, identity.tid},
        {LABEL_THREAD, thread->name},
        {LABEL_PROCESS, thread->process->name},
        {LABEL_STATE, states[activity.state]},
        {LABEL_SYSCALL, syscall_name(activity.syscall) ?: number},
        {LABEL_FUTEX, NULL, (int64_t)activity.futex},
    };
    const size_t absent = activity.syscall < 0 ? 2 : activity.futex ? 0 : 1;
    return profile_intern_labels(collector->profile, labels, COUNT_OF(labels) - absent);
}

static uint32_t unknown_stack(struct profile *profile, enum thread_state state)
{
    const char *const marker =
        state == THREAD_IN_KERNEL ? MARKER_KERNEL_UNKNOWN : MARKER_STACK_UNKNOWN;
    return profile_intern_stack(profile, 0, profile_intern_marker(profile, marker));
}

static void note_load_address(struct sample_collector *collector, const struct process *process)
{
    const char *const path = profile_property(collector->profile, PROPERTY_PATH);
    vector_for_each (module, &process->space.modules) {
        const struct image *const image = module->file ? module->file->image : NULL;
        if (image && path && strcmp(module->file->path, path) == 0)
            profile_set_property(collector->profile, PROPERTY_LOAD_ADDRESS, "0x%" PRIx64,
                                 image_info(image)->start + module->bias);
    }
}

static void thread_ending(void *context, struct thread *thread)
{
    struct sample_collector *const collector = context;
    struct profile *const profile = collector->profile;
    identity_of(collector, thread);
    struct tally *const tally = TAKE(thread->data);
    if (!tally)
        return;
    AUTO_VECTOR(uint32_t) labels = {0};
    vector_for_each (activity, &tally->activities)
        vector_push(&labels, labels_of(collector, thread, *activity));
    map_for_each (entry, &tally->times_ns) {
        const size_t activity = entry->key >> 32;
        const enum thread_state state = tally->activities.items[activity].state;
        const uint64_t samples =
            samples_in(entry->value, (uint64_t)profile->period, &collector->carry_ns[state]);
        if (!samples)
            continue;
        const uint32_t stack = (uint32_t)entry->key ?: unknown_stack(profile, state);
        int64_t *const values = profile_intern_sample(profile, stack, labels.items[activity]);
        values[0] += (int64_t)samples;
        values[1] += (int64_t)samples * profile->period;
        collector->running_samples += state < THREAD_RUNNABLE ? samples : 0;
    }
    vector_deinit(&tally->activities);
    map_deinit(&tally->times_ns);
    free(tally);
}

static void process_ending(void *context, struct process *process)
{
    struct sample_collector *const collector = context;
    if (process->pid == collector->pid && collector->runs == 0)
        note_load_address(collector, process);
    vector_for_each (module, &process->space.modules)
        if (module->file && module->file->image && !image_info(module->file->image)->is_native)
            profile_warn(
                collector->profile,
                "%s is a 32-bit program, so it has no stacks: profkit profiles " ARCH_NAME_IN_TEXT
                " code.",
                process->name);
}

static bool heartbeat(void *context, uint64_t now_ns)
{
    struct sample_collector *const collector = context;
    if (collector->shows_progress && now_ns >= collector->progress_ns + PROGRESS_EVERY_NS) {
        collector->progress_ns = now_ns;
        notice_progress("%.1f s, %zu threads; Ctrl-C ends early",
                        (double)(now_ns - collector->started_ns) / 1e9,
                        collector->tree.threads.count);
    }
    return true;
}

static void at_leisure(void *context)
{
    symbolizer_read_ahead(((struct sample_collector *)context)->symbolizer);
}

struct error *sample_collector_create(const struct sample_options *options, struct profile *profile,
                                      struct sample_collector **out)
{
    struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(profile, &options->names, &symbolizer));
    struct sample_collector *const collector = memory_zeroed(1, sizeof *collector);
    collector->options = options->source;
    collector->options.kernel_frames = true;
    collector->options.stack_bytes = SOURCE_MOST_STACK_BYTES;
    collector->options.is_short = options->is_repeated;
    collector->is_repeated = options->is_repeated;
    for (size_t state = 0; state < THREAD_STATE_COUNT; state++)
        collector->carry_ns[state] = options->source.interval_ns / 2;
    collector->profile = profile;
    collector->symbolizer = symbolizer;
    collector->walker = stack_walker_create(&collector->tree);
    stack_walker_write_to(collector->walker, profile, symbolizer);

    profile_add_value_type(profile, VALUE_SAMPLES, "count");
    const size_t time = profile_add_value_type(
        profile, options->source.cpu_only ? VALUE_CPU : VALUE_WALL, "nanoseconds");
    profile->period_type = profile->value_types.items[time];
    profile->period = (int64_t)options->source.interval_ns;
    profile->default_value = time;
    if (options->source.cpu_only)
        profile_set_property(profile, PROPERTY_CPU_ONLY, "1");
    *out = collector;
    return NULL;
}

void sample_collector_destroy(struct sample_collector *collector)
{
    if (!collector)
        return;
    stack_walker_destroy(collector->walker);
    process_tree_deinit(&collector->tree);
    symbolizer_destroy(collector->symbolizer);
    vector_deinit(&collector->identities);
    free(collector);
}

struct error *sample_collector_run(struct sample_collector *collector, pid_t pid,
                                   struct launch *launch)
{
    const struct sample_sink sink = {collector,
                                     capture,
                                     count,
                                     thread_ending,
                                     process_ending,
                                     heartbeat,
                                     .at_leisure = at_leisure};
    collector->pid = pid;
    collector->running_samples = 0;
    collector->first_ordinal = collector->tree.next_ordinal;
    collector->started_ns = clock_now_ns();
    /* A launched command has the terminal to itself. */
    collector->shows_progress = !launch;
    struct source_result result;
    TRY(thread_sampler_run(&collector->options, &sink, &collector->tree, pid, launch, &result));
    notice_progress_clear();
    result.books.running_ns = collector->running_samples * collector->options.interval_ns;
    provenance_record_source(collector->profile, &result);
    if (++collector->runs > 1)
        profile_set_property(collector->profile, PROPERTY_RUNS, "%" PRIu64, collector->runs);
    return NULL;
}

void sample_collector_finish(struct sample_collector *collector)
{
    symbolizer_finish(collector->symbolizer);
}
