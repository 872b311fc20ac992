/* The source that listens to perf: it hands each record to the thread that it is about, and
 * decides how long profkit may sleep. */
#include "base/hash.h"
#include "events/perf/record.h"
#include "events/threads/holders.h"
#include "events/threads/inspect.h"
#include "events/threads/perf_set.h"
#include "events/threads/search.h"
#include "events/threads/switch_time.h"
#include "events/threads/throttle.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { FEW_LOOKS = 2, FEW_SWITCHES = 1000 };

/* Stopping and starting perf's timer takes up to 5 us in a virtual machine. */
static const uint64_t BRIEF_RUN_NS = 100 * NS_PER_US;
static const uint64_t SHORT_GAP_NS = 250 * NS_PER_US; /* from one switch to the next */
static const uint64_t LONGEST_SLEEP_NS = 16 * NS_PER_MS;
/* The samples around a shorter loss stand for it, as they do for ticks that the budget skips. */
static const uint64_t LONGEST_BRIDGED_NS = 100 * NS_PER_MS;
static const uint64_t LONGEST_UNEXAMINED_NS = NS_PER_SECOND / 2;

struct perf_source {
    struct perf_set set;
    struct listener listener;
    bool is_adopting; /* threads are coming from /proc, not from records */
    struct pid_list swept;
    bool tracking_was_lost;
    uint64_t complete_ns; /* since when every CPU's events have had a ring */
    uint64_t roll_call_ns;
    uint64_t due_ns; /* when the rings should next be read */
    struct throttle throttle;
    uint64_t switches;
};

static struct perf_source *source_of(const struct sampler *sampler)
{
    return sampler->backend_data;
}

static void on_sample(struct sampler *sampler, size_t ring, const struct perf_event_header *record)
{
    struct perf_source *const source = source_of(sampler);
    const size_t stream = ring / source->set.cpu_count;
    struct perf_sample sample;
    if (!perf_record_parse_sample(record, source->set.attributes[stream].sample_type, &sample))
        return;
    struct watch *const watch = sampler_watch(sampler, sample.origin.tid);
    if (!watch || sample.origin.time_ns < sampler->start_ns)
        return;
    const struct snapshot snapshot = {watch->thread,
                                      sample.origin.time_ns,
                                      sample.registers,
                                      sample.in_kernel,
                                      false,
                                      sample.stack,
                                      sample.stack_size,
                                      sample.kernel_frames,
                                      sample.kernel_frame_count,
                                      sample.address};
    if (sampler->options->event) {
        const struct stretch stretch = {
            snapshot.time_ns,
            sampler->options->interval_ns,
            {sampler->sink->capture(sampler->sink->context, &snapshot).token,
             sample.in_kernel ? THREAD_IN_KERNEL : THREAD_RUNNING, -1}};
        sampler->sink->count(sampler->sink->context, watch->thread, &stretch);
    } else if (stream == STREAM_SAMPLES) {
        switched_sample(&source->listener, watch, ring % source->set.cpu_count, &snapshot);
    } else {
        switched_leaving(&source->listener, watch, &snapshot);
    }
}

static void on_loss(struct sampler *sampler, size_t stream, uint64_t count)
{
    struct perf_source *const source = source_of(sampler);
    struct listener *const listener = &source->listener;
    if (stream == STREAM_SAMPLES) {
        sampler->result->lost_records += count;
        listener->samples_lost_ns = sampler->time_ns;
        if (count * listener->period_ns > LONGEST_BRIDGED_NS)
            listener->blind_ns = MAX(listener->blind_ns, sampler->time_ns);
    }
    source->tracking_was_lost |= stream == STREAM_TRACKING;
}

static void on_mapping(struct sampler *sampler, pid_t pid, const struct perf_event_header *record)
{
    struct process *const process = process_tree_process(sampler->tree, pid);
    struct proc_mapping mapping;
    AUTO_FREE char *path = perf_record_parse_mapping(record, &mapping);
    if (process && path && !mapping.is_executable)
        sampler->sink->data_mapped(sampler->sink->context, process, &mapping);
}

static enum phase phase_after_switch(const struct perf_event_header *record)
{
    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        return PHASE_ON_CPU;
    return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PHASE_PREEMPTED : PHASE_ASLEEP;
}

static void on_record(void *context, size_t ring, const struct perf_event_header *record)
{
    struct sampler *const sampler = context;
    struct perf_source *const source = source_of(sampler);
    const struct perf_origin origin = perf_record_origin(record);
    const size_t cpu_count = source->set.cpu_count;
    /* A thread that one CPU reported as new may have ended on another, unreported. */
    if (origin.time_ns < source->complete_ns)
        return;
    sampler->time_ns = MAX(origin.time_ns, sampler->start_ns);
    if (record->type == PERF_RECORD_SAMPLE)
        on_sample(sampler, ring, record);
    else if (record->type == PERF_RECORD_LOST)
        on_loss(sampler, ring / cpu_count, perf_record_lost_count(record));
    else if (record->type == PERF_RECORD_THROTTLE)
        on_loss(sampler, ring / cpu_count, 1);
    else
        perf_record_track(record, sampler->tree);
    if (record->type == PERF_RECORD_MMAP2 && sampler->sink->data_mapped)
        on_mapping(sampler, origin.pid, record);

    const bool is_exec =
        record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
    struct watch *const watch =
        is_exec || record->type == PERF_RECORD_SWITCH ? sampler_watch(sampler, origin.tid) : NULL;
    if (!watch || sampler->options->event)
        return;
    if (is_exec) {
        switched_exec(&source->listener, watch, sampler->time_ns);
    } else {
        const bool is_leaving = phase_after_switch(record) != PHASE_ON_CPU;
        source->throttle.switches += is_leaving;
        source->switches += is_leaving;
        switched_change(&source->listener, watch, phase_after_switch(record), ring % cpu_count,
                        sampler->time_ns);
    }
}

/* While profkit was suspended or starved it made no looks, the rings filled, and a rationed timer
 * stayed as it was. The kernel tells of a loss only afterwards, if at all. */
static void note_absence(struct sampler *sampler, uint64_t now_ns)
{
    struct perf_source *const source = source_of(sampler);
    if (now_ns > MAX(source->due_ns, sampler->start_ns) + LONGEST_GAP_NS) {
        source->listener.blind_ns = clock_now_ns();
        source->listener.timer_weight = 1;
    }
    source->due_ns = MAX(source->due_ns, now_ns);
}

static void catch_up(struct sampler *sampler, uint64_t now_ns)
{
    struct perf_set *const set = &source_of(sampler)->set;
    note_absence(sampler, now_ns);
    if (perf_rings_drain(set->rings, perf_set_ring_count(set), MIN(now_ns, sampler->end_ns),
                         on_record, sampler))
        sampler->unbudgeted_ns += time_between(now_ns, clock_now_ns());
    if (was_blind(&source_of(sampler)->listener, now_ns))
        switched_charge_running(&source_of(sampler)->listener, now_ns);
}

/* After lost records only /proc knows the threads and mappings. */
static void read_target_again(struct sampler *sampler, uint64_t now_ns)
{
    struct perf_source *const source = source_of(sampler);
    AUTO_FREE struct pid_list gone = {0};
    struct proc_status status;
    sampler->time_ns = now_ns;
    map_for_each (entry, &sampler->tree->threads) {
        struct thread *const thread = entry->pointer;
        if (!proc_read_status(thread->tid, &status) || status.state == 'Z')
            vector_push(&gone, thread->tid);
        else if (!sampler->options->event)
            switched_change(&source->listener, thread->source_data,
                            status.state == 'R' ? PHASE_ON_CPU : PHASE_ASLEEP, 0, now_ns);
    }
    vector_for_each (tid, &gone)
        process_tree_remove_thread(sampler->tree, process_tree_thread(sampler->tree, *tid));
    map_for_each (entry, &sampler->tree->processes) {
        struct process *const process = entry->pointer;
        address_space_load(&process->space, &sampler->tree->files, process->threads.items[0]->tid);
    }
    source->is_adopting = true;
    sampler_adopt_all(sampler);
    source->is_adopting = source->tracking_was_lost = false;
    sampler_note_limit(sampler, "Some states and names may be wrong",
                       error_new("the kernel dropped records of thread switches and mappings"));
}

static void list_active(struct sampler *sampler,
                        bool (*is_wanted)(const struct listener *, const struct watch *))
{
    struct perf_source *const source = source_of(sampler);
    source->swept.count = 0;
    vector_for_each (watch, &sampler->active)
        if (is_wanted(&source->listener, *watch))
            vector_push(&source->swept, (*watch)->thread->tid);
}

static bool is_unreported(const struct listener *listener, const struct watch *watch)
{
    (void)listener;
    return !watch->switched.cpus && watch->switched.phase != PHASE_ASLEEP;
}

/* /proc still lists a thread for a moment after perf has let go of it. No record tells of its end.
 */
static void call_roll(struct sampler *sampler, uint64_t now_ns)
{
    struct perf_source *const source = source_of(sampler);
    source->roll_call_ns = now_ns + time_between(sampler->start_ns, now_ns);
    list_active(sampler, is_unreported);
    vector_for_each (tid, &source->swept) {
        if (!proc_has_ended(*tid))
            continue;
        catch_up(sampler, clock_now_ns());
        const struct watch *const watch = sampler_watch(sampler, *tid);
        if (watch && is_unreported(&source->listener, watch)) {
            sampler->time_ns = watch->born_ns;
            process_tree_remove_thread(sampler->tree, watch->thread);
        }
    }
}

static void sweep(struct sampler *sampler, uint64_t gap_ns)
{
    struct perf_source *const source = source_of(sampler);
    struct listener *const listener = &source->listener;
    /* The first reading of the rings took as long as a server's thread runs. */
    catch_up(sampler, clock_now_ns());
    list_active(sampler, switched_wants_stop);
    search_awake(sampler, &source->swept, gap_ns);
    list_active(sampler, switched_wants_look);
    /* Short of budget, a few sleepers stand for the others. None waits for ever. */
    const size_t count = source->swept.count, first = hash_word(sampler->sweeps) % MAX(count, 1);
    const size_t chosen = sampler_is_short_of_budget(sampler) ? MIN(count, FEW_LOOKS) : count;
    for (size_t i = 0; i < count; i++) {
        const struct watch *const watch =
            sampler_watch(sampler, source->swept.items[(first + i) % count]);
        if (watch &&
            (i < chosen || sampler->woke_ns > watch->switched.since_ns + LONGEST_UNEXAMINED_NS))
            switched_look(listener, watch->thread->tid, gap_ns * count / chosen);
    }
    switched_name_waits(listener);
    holders_sweep(sampler, gap_ns);
    switched_end_sweep(listener, gap_ns);
}

static uint64_t tick(struct sampler *sampler, uint64_t now_ns)
{
    struct perf_source *const source = source_of(sampler);
    const struct listener *const listener = &source->listener;
    catch_up(sampler, now_ns);
    if (source->tracking_was_lost)
        read_target_again(sampler, now_ns);
    const uint64_t longest_sleep_ns = sampler->options->most_delay_ns ?: LONGEST_SLEEP_NS;
    if (sampler->options->event)
        return now_ns + longest_sleep_ns;
    if (!launch_is_followed(sampler->launch) && now_ns >= source->roll_call_ns)
        call_roll(sampler, now_ns);
    const uint64_t gap_ns =
        sampler_take_sweep(sampler, now_ns,
                           listener->needs_stops                ? sampler_budget_for_stops(sampler)
                           : source->throttle.timer_is_rationed ? BUDGET_IN_A_FLOOD
                                                                : BUDGET_FOR_WAITS);
    if (gap_ns)
        sweep(sampler, gap_ns);
    const uint64_t throttled_ns = clock_now_ns();
    throttle_adjust(&source->throttle, &source->set, !sampler->options->counts_at_once, now_ns);
    sampler->unbudgeted_ns += clock_now_ns() - throttled_ns;
    const unsigned timer_weight = throttle_timer_weight(&source->throttle);
    /* Turning every event on can take milliseconds, which must count as untimed. */
    if (timer_weight && !listener->timer_weight)
        catch_up(sampler, clock_now_ns());
    source->listener.timer_weight = timer_weight;

    const uint64_t most_ticks = MAX(longest_sleep_ns / sampler->options->interval_ns, 1);
    const uint64_t sweep_ns = sampler_next_sweep(
        sampler, listener->is_watchful ? 1 : MIN(most_ticks, holders_ticks(sampler)));
    source->due_ns = source->throttle.timer_is_rationed
                         ? MIN(sweep_ns, source->throttle.timer_change_ns)
                         : sweep_ns;
    return source->due_ns;
}

static void thread_beginning(struct sampler *sampler, struct watch *watch, bool is_new)
{
    struct perf_source *const source = source_of(sampler);
    if (!sampler->options->event)
        switched_begin(&source->listener, watch, is_new && !source->is_adopting);
}

static void thread_stopped(struct sampler *sampler, struct watch *watch,
                           const struct stop_finding *finding)
{
    switched_stopped(&source_of(sampler)->listener, watch, finding);
}

static void thread_sighted(struct sampler *sampler, struct watch *watch,
                           const struct stop_finding *finding, struct sighting sighting,
                           bool was_running)
{
    /* On a crowded machine nearly every stop finds a thread preempted, and outside a system call
     * that is where it ran a moment ago. Faults in a hidden kernel share an account with system
     * calls, which they would outweigh. */
    const bool is_own_code = source_of(sampler)->listener.sees_kernel
                                 ? finding->activity.syscall < 0
                                 : finding->activity.state == THREAD_RUNNING;
    /* A script's calls are weighed by the timer, so there a preemption in one serves too. */
    const bool is_timed_call = source_of(sampler)->listener.sees_kernel && finding->is_in_heap &&
                               watch->switched.run_follows_preemption;
    if (finding->is_deep && (is_own_code || is_timed_call) && !was_running) {
        sighting.is_fallback = false;
        was_running = true;
    }
    if (was_running)
        switched_sighted(&source_of(sampler)->listener, watch, finding, sighting);
}

static void thread_released(struct sampler *sampler, struct watch *watch, uint64_t since_ns)
{
    (void)since_ns;
    if (!sampler->options->event)
        switched_released(&source_of(sampler)->listener, watch);
}

static void thread_settling(struct sampler *sampler, struct watch *watch, uint64_t now_ns)
{
    switched_settle(&source_of(sampler)->listener, watch, now_ns);
}

static uint64_t thread_ending(struct sampler *sampler, struct watch *watch)
{
    if (!sampler->options->event)
        switched_end(&source_of(sampler)->listener, watch, sampler->time_ns);
    return sampler->time_ns;
}

static void finish(struct sampler *sampler)
{
    struct perf_source *const source = TAKE(sampler->backend_data);
    sampler->result->has_dear_switches =
        source->switches > MAX(sampler->result->elapsed_ns / SHORT_GAP_NS, FEW_SWITCHES) &&
        source->listener.on_cpu_ns < source->switches * BRIEF_RUN_NS;
    perf_set_deinit(&source->set);
    map_deinit(&source->listener.calls);
    vector_deinit(&source->swept);
    free(source);
}

static struct error *attach(struct sampler *sampler)
{
    struct perf_source *const source = source_of(sampler);
    TRY(perf_set_add_tree(&source->set, sampler->pid, sampler->most_open_files * 3));
    TRY(perf_set_connect(&source->set));
    source->complete_ns = clock_now_ns();
    sampler_adopt_all(sampler);
    return sampler_begin(sampler);
}

static struct error *open_and_begin(struct sampler *sampler)
{
    struct perf_source *const source = source_of(sampler);
    TRY(perf_set_init(&source->set, sampler->options, launch_is_followed(sampler->launch)));
    source->set.attributes[STREAM_TRACKING].mmap_data = sampler->sink->data_mapped != NULL;
    if (!launch_is_followed(sampler->launch))
        return attach(sampler);
    TRY(perf_set_add_thread(&source->set, sampler->pid));
    TRY(perf_set_connect(&source->set));
    return sampler_begin(sampler);
}

static struct error *start(struct sampler *sampler)
{
    struct perf_source *const source = memory_zeroed(1, sizeof *source);
    sampler->backend_data = source;
    source->listener =
        (struct listener){sampler, perf_access()->sees_kernel,
                          sampler->options->interval_ns / source_oversampling(sampler->options), 1};
    struct error *const error = open_and_begin(sampler);
    if (error) {
        finish(sampler);
        return error;
    }
    source->throttle.window_start_ns = sampler->start_ns;
    sampler->timer_suffices = source->listener.sees_kernel || sampler->options->user_only;
    sampler->copied_stack_bytes = source->set.attributes[STREAM_SAMPLES].sample_stack_user;
    for (size_t i = 0; i < perf_set_ring_count(&source->set); i++)
        vector_push(&sampler->waited_for, {.fd = source->set.ring_fds[i], .events = POLLIN});
    if (!source->listener.sees_kernel)
        snprintf(sampler->result->note, sizeof sampler->result->note,
                 "kernel frames are not permitted");
    return NULL;
}

const struct source_backend perf_backend = {
    .name = "perf",
    .has_timer = true,
    .start = start,
    .tick = tick,
    .catch_up = catch_up,
    .thread_beginning = thread_beginning,
    .thread_wait = switched_wait,
    .thread_stopped = thread_stopped,
    .thread_sighted = thread_sighted,
    .thread_released = thread_released,
    .thread_settling = thread_settling,
    .thread_ending = thread_ending,
    .finish = finish,
};
