/* The source that listens to perf: it hands each record to the thread that it is about, and
 * decides how long profkit may sleep. */
#include "base/clock.h"
#include "base/hash.h"
#include "events/perf/record.h"
#include "events/threads/inspect.h"
#include "events/threads/perf_set.h"
#include "events/threads/switch_time.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    WATCHFUL_TICKS = 64,            /* after a look was needed, the next one may be too */
    MOST_SWITCH_SAMPLES_PER_MS = 6, /* for each CPU; more would slow the target */
};

static const uint64_t LONGEST_SLEEP_NS = 16 * NS_PER_MS;
static const uint64_t SWITCH_WINDOW_NS = 50 * NS_PER_MS;

struct perf_source {
    struct perf_set set;
    struct listener listener;
    bool is_adopting; /* threads are coming from /proc, not from records */
    bool tracking_was_lost;
    bool switch_samples_are_off;
    uint64_t window_start_ns, switches_in_window;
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
    if (source_counts_samples_only(sampler->options)) {
        const struct sighting sighting = {
            sampler->sink->capture(sampler->sink->context, &snapshot).token,
            sample.in_kernel ? THREAD_IN_KERNEL : THREAD_RUNNING};
        sampler_count(sampler, watch, sighting, 1);
    } else if (stream == STREAM_SAMPLES) {
        listening_sample(&source->listener, watch, ring % source->set.cpu_count, &snapshot);
    } else {
        listening_switch_sample(&source->listener, watch, &snapshot);
    }
}

static void on_loss(struct sampler *sampler, size_t stream, uint64_t count)
{
    struct perf_source *const source = source_of(sampler);
    if (stream == STREAM_SAMPLES) {
        sampler->result->lost_records += count;
        source->listener.samples_lost_ns = sampler->time_ns;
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
    if (!watch || source_counts_samples_only(sampler->options))
        return;
    if (is_exec) {
        listening_exec(&source->listener, watch, sampler->time_ns);
    } else {
        source->switches_in_window += phase_after_switch(record) != PHASE_ON_CPU;
        listening_switch(&source->listener, watch, phase_after_switch(record), ring % cpu_count,
                         sampler->time_ns);
    }
}

static void catch_up(struct sampler *sampler, uint64_t now_ns)
{
    struct perf_set *const set = &source_of(sampler)->set;
    perf_rings_drain(set->rings, perf_set_ring_count(set), MIN(now_ns, sampler->end_ns), on_record,
                     sampler);
}

static enum phase phase_from_proc(struct sampler *sampler, struct watch *watch)
{
    struct sighting sighting = {0};
    look_at_call(sampler, watch, &sighting);
    return sighting.state == THREAD_BLOCKED ? PHASE_ASLEEP : PHASE_ON_CPU;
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
        else if (!source_counts_samples_only(sampler->options))
            listening_switch(&source->listener, thread->source_data,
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

static void limit_switch_samples(struct perf_source *source, uint64_t now_ns)
{
    const uint64_t elapsed_ns = now_ns - source->window_start_ns;
    const uint64_t most =
        MOST_SWITCH_SAMPLES_PER_MS * (SWITCH_WINDOW_NS / NS_PER_MS) * source->set.cpu_count;
    const bool is_flood = source->switches_in_window > most;
    if (source->set.stream_count <= STREAM_SWITCH_SAMPLES ||
        (!is_flood && elapsed_ns < SWITCH_WINDOW_NS))
        return;
    const bool is_calm = source->switches_in_window < most / 2;
    if (source->switch_samples_are_off ? is_calm : is_flood) {
        perf_set_enable(&source->set, STREAM_SWITCH_SAMPLES, is_calm);
        source->switch_samples_are_off = !is_calm;
    }
    source->window_start_ns = now_ns;
    source->switches_in_window = 0;
}

static uint64_t tick(struct sampler *sampler, uint64_t now_ns)
{
    struct perf_source *const source = source_of(sampler);
    struct listener *const listener = &source->listener;
    catch_up(sampler, now_ns);
    if (source->tracking_was_lost)
        read_target_again(sampler, now_ns);
    const uint64_t longest_sleep_ns = sampler->options->most_delay_ns ?: LONGEST_SLEEP_NS;
    if (source_counts_samples_only(sampler->options))
        return now_ns + longest_sleep_ns;
    limit_switch_samples(source, now_ns);

    bool is_looking = false;
    for (size_t i = sampler->active.count; i-- > 0;) {
        struct watch *const watch = sampler->active.items[i];
        listening_tick(listener, watch, now_ns);
        is_looking |= watch->look.is_on;
    }
    const bool is_watchful =
        sampler_ticks_between(sampler, listener->needed_ns, now_ns) < WATCHFUL_TICKS;
    const int64_t most_ticks = (int64_t)(longest_sleep_ns / sampler->options->interval_ns);
    const int64_t ticks =
        is_looking || is_watchful ? 1 : MIN(listener_allowance(listener, now_ns), most_ticks);
    return sampler_tick_after(sampler, now_ns, (uint64_t)MAX(ticks, 1));
}

static void thread_started(struct sampler *sampler, struct watch *watch)
{
    struct perf_source *const source = source_of(sampler);
    if (!source_counts_samples_only(sampler->options))
        listening_begin(&source->listener, watch,
                        source->is_adopting ? phase_from_proc(sampler, watch) : PHASE_PREEMPTED,
                        sampler->time_ns);
}

static void thread_stopped(struct sampler *sampler, struct watch *watch, struct sighting sighting)
{
    listening_stopped(&source_of(sampler)->listener, watch, sighting);
}

static void thread_ending(struct sampler *sampler, struct watch *watch)
{
    if (!source_counts_samples_only(sampler->options))
        listening_end(&source_of(sampler)->listener, watch, sampler->time_ns);
}

static void finish(struct sampler *sampler)
{
    struct perf_source *const source = TAKE(sampler->backend_data);
    perf_set_deinit(&source->set);
    map_deinit(&source->listener.calls);
    free(source);
}

static struct error *attach(struct sampler *sampler)
{
    struct perf_source *const source = source_of(sampler);
    TRY(perf_set_add_tree(&source->set, sampler->pid, sampler->most_open_files * 3));
    for (size_t stream = source->set.stream_count; stream-- > 0;)
        perf_set_enable(&source->set, (enum perf_stream)stream, true);
    TRY(sampler_begin(sampler));
    source->is_adopting = true;
    sampler_adopt_all(sampler);
    source->is_adopting = false;
    return NULL;
}

static struct error *open_and_begin(struct sampler *sampler)
{
    struct perf_source *const source = source_of(sampler);
    TRY(perf_set_init(&source->set, sampler->options, sampler->launch));
    source->set.attributes[STREAM_TRACKING].mmap_data = sampler->sink->data_mapped != NULL;
    if (!sampler->launch)
        return attach(sampler);
    TRY(perf_set_add_thread(&source->set, sampler->pid));
    return sampler_begin(sampler);
}

static struct error *start(struct sampler *sampler)
{
    struct perf_source *const source = memory_zeroed(1, sizeof *source);
    sampler->backend_data = source;
    source->listener = (struct listener){sampler, perf_access()->sees_kernel,
                                         source_oversampling(sampler->options) > 1};
    struct error *const error = open_and_begin(sampler);
    if (error) {
        finish(sampler);
        return error;
    }
    source->window_start_ns = sampler->start_ns;
    source->listener.leftover_ns =
        (int64_t)(hash_word(sampler->origin_ns) % sampler->options->interval_ns);
    for (size_t i = 0; i < perf_set_ring_count(&source->set); i++)
        vector_push(&sampler->waited_for, {.fd = source->set.ring_fds[i], .events = POLLIN});
    if (!source->listener.sees_kernel)
        snprintf(sampler->result->note, sizeof sampler->result->note,
                 "kernel frames are not permitted");
    return NULL;
}

const struct source_backend perf_backend = {
    .name = "perf",
    .start = start,
    .tick = tick,
    .catch_up = catch_up,
    .thread_started = thread_started,
    .thread_stopped = thread_stopped,
    .thread_ending = thread_ending,
    .finish = finish,
};
