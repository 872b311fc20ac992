#include "collect/sample/sample.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/notice.h"
#include "collect/provenance.h"
#include "collect/runtimes/process_runtimes.h"
#include "collect/sample/peers.h"
#include "collect/sample/process_log.h"
#include "collect/sample/tally.h"
#include "collect/sample/wait_names.h"
#include "collect/stack_walker.h"
#include "profile/keys.h"
#include "profile/wait_keys.h"
#include "target/cpu_time.h"

#include <inttypes.h>

static const uint64_t PROGRESS_EVERY_NS = 250 * NS_PER_MS;
static const double TOLERATED_STOLEN_PART = 0.1;
/* The kernel tells of it in steps of 10 ms. */
static const uint64_t TOLERATED_STOLEN_NS = 50 * NS_PER_MS;

struct sample_collector {
    struct source_options options;
    struct profile *profile;
    struct symbolizer *symbolizer;
    struct process_tree tree;
    struct stack_walker *walker;
    uint64_t runs;
    struct identities identities;
    struct recorder recorder;
    struct wait_objects objects;
    struct tallies tallies;
    struct peers peers;
    struct process_log processes;
    bool shows_progress;
    uint64_t started_ns, progress_ns;
    pid_t pid;
};

static struct capture capture(void *context, const struct snapshot *snapshot)
{
    return stack_walker_capture(((struct sample_collector *)context)->walker, snapshot);
}

static void count(void *context, struct thread *thread, const struct stretch *stretch)
{
    tallies_count(&((struct sample_collector *)context)->tallies, thread, stretch, 0);
}

static uint32_t name_wait(void *context, struct thread *thread, uint32_t token,
                          const struct wait_call *call, uint64_t ended_ns)
{
    struct wait_objects *const objects = &((struct sample_collector *)context)->objects;
    const uint32_t index = wait_objects_find(objects, thread, token, call, ended_ns);
    futex_kinds_ask(objects, index, thread);
    return index;
}

static enum lock_verdict find_lock(void *context, struct thread *waiter, uint32_t index,
                                   struct lock *out)
{
    struct wait_objects *const objects = &((struct sample_collector *)context)->objects;
    const struct wait_object *const object = &objects->list.items[index];
    if (futex_kinds_ask(objects, index, waiter))
        return IS_UNDECIDED;
    *out = object->futex.lock;
    return object->class <= OBJECT_FUTEX && object->futex.has_owner ? IS_LOCK : IS_NO_LOCK;
}

static void count_hold(void *context, const struct lock *lock, pid_t owner, struct thread *holder,
                       const struct stretch *stretch)
{
    struct sample_collector *const collector = context;
    const char *const marker = owner == OWNER_READERS ? MARKER_READERS : MARKER_HOLDER_UNKNOWN;
    if (holder)
        tallies_count(&collector->tallies, holder, stretch, lock->id);
    else
        recorder_add_hold(&collector->recorder, lock->id, (struct holder){0},
                          tallies_marker(&collector->tallies, marker), stretch->extent,
                          stretch->length_ns);
}

/* The profile's time is where its timeline starts, so that a stall can be found in a log. */
static void run_beginning(void *context, uint64_t start_ns)
{
    struct sample_collector *const collector = context;
    recorder_begin_run(&collector->recorder, start_ns);
    if (!collector->runs)
        collector->profile->time_ns =
            (int64_t)(clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - start_ns));
}

static void thread_starting(void *context, struct thread *thread)
{
    process_log_start(&((struct sample_collector *)context)->processes, thread);
}

static void thread_lived(void *context, struct thread *thread, uint64_t from_ns, uint64_t to_ns)
{
    process_log_note_life(&((struct sample_collector *)context)->processes, thread, from_ns, to_ns);
}

static void thread_ending(void *context, struct thread *thread)
{
    tallies_end_thread(&((struct sample_collector *)context)->tallies, thread);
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

static void process_ending(void *context, struct process *process)
{
    struct sample_collector *const collector = context;
    process_log_end(&collector->processes, process);
    wait_objects_end_process(&collector->objects, process);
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
    struct sample_collector *const collector = context;
    const uint64_t now_ns = clock_now_ns();
    futex_kinds_sort_asked(&collector->objects, collector->symbolizer);
    process_log_tend(&collector->processes, now_ns);
    peers_tend(&collector->peers, now_ns);
    symbolizer_read_ahead(collector->symbolizer);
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
    collector->identities.is_repeated = options->is_repeated;
    collector->profile = profile;
    collector->symbolizer = symbolizer;
    collector->walker = stack_walker_create(&collector->tree);
    stack_walker_follow_jit_dumps(collector->walker);
    stack_walker_use_runtimes(collector->walker, options->runtimes, options->homes);
    stack_walker_write_to(collector->walker, profile, symbolizer);

    profile_add_value_type(profile, VALUE_SAMPLES, "count");
    const size_t time = profile_add_value_type(
        profile, options->source.cpu_only ? VALUE_CPU : VALUE_WALL, "nanoseconds");
    profile->period_type = profile->value_types.items[time];
    profile->period = (int64_t)options->source.interval_ns;
    profile->default_value = time;
    if (options->source.cpu_only)
        profile_set_property(profile, PROPERTY_CPU_ONLY, "1");

    recorder_init(&collector->recorder, profile);
    wait_objects_init(&collector->objects, &collector->tree, &collector->recorder,
                      &collector->identities);
    tallies_init(&collector->tallies, &collector->objects);
    collector->peers = (struct peers){&collector->objects};
    collector->processes =
        (struct process_log){&collector->recorder, &collector->objects, options->no_arguments};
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
    tallies_deinit(&collector->tallies);
    wait_objects_deinit(&collector->objects);
    recorder_deinit(&collector->recorder);
    vector_deinit(&collector->identities.known);
    free(collector);
}

static void warn_of_theft(struct profile *profile, struct machine_time before)
{
    struct machine_time after;
    if (cpu_time_of_machine(&after) && after.stolen_ns > before.stolen_ns + TOLERATED_STOLEN_NS &&
        cpu_time_stolen_part(before, after) > TOLERATED_STOLEN_PART)
        profile_warn(
            profile,
            "The hypervisor took over a tenth of the time in which this machine's CPUs had work. "
            "So some waits and stalls may be the host's doing, and the shares are less exact.");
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
                                     .at_leisure = at_leisure,
                                     run_beginning,
                                     thread_starting,
                                     thread_lived,
                                     name_wait,
                                     find_lock,
                                     count_hold,
                                     thread_runtime_read_holder};
    collector->pid = pid;
    collector->tallies.running_samples = 0;
    collector->identities.first_ordinal = collector->tree.next_ordinal;
    collector->started_ns = clock_now_ns();
    /* A launched command has the terminal to itself. */
    collector->shows_progress = !launch;
    struct machine_time machine;
    const bool has_machine = cpu_time_of_machine(&machine);
    struct source_result result;
    struct error *const error =
        thread_sampler_run(&collector->options, &sink, &collector->tree, pid, launch, &result);
    if (error) {
        process_log_deinit(&collector->processes);
        vector_deinit(&collector->peers.watched);
        return error;
    }
    notice_progress_clear();
    result.books.running_ns = collector->tallies.running_samples * collector->options.interval_ns;
    provenance_record_source(collector->profile, &result);
    if (has_machine)
        warn_of_theft(collector->profile, machine);
    peers_end_run(&collector->peers);
    process_log_end_run(&collector->processes, launch);
    if (++collector->runs > 1)
        profile_set_property(collector->profile, PROPERTY_RUNS, "%" PRIu64, collector->runs);
    return NULL;
}

void sample_collector_finish(struct sample_collector *collector)
{
    wait_names_assign(&collector->objects, collector->symbolizer, &collector->tallies.task_names);
    tallies_finish(&collector->tallies);
    recorder_finish(&collector->recorder);
    runtime_gaps_warn(stack_walker_gaps(collector->walker), collector->profile,
                      !collector->options.no_stop);
    symbolizer_finish(collector->symbolizer);
}

bool sample_collector_left_duplicates(const struct sample_collector *collector)
{
    return symbolizer_has_equal_locations(collector->symbolizer);
}
