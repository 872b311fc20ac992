#include "collect/trace/trace.h"

#include "base/clock.h"
#include "base/notice_relay.h"
#include "collect/trace/call_stream.h"
#include "probe/ring/ring_drain.h"
#include "probe/trace/trace_block.h"
#include "profile/call_keys.h"
#include "target/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

static const uint64_t PATIENCE_NS = NS_PER_SECOND;

struct tracing {
    const struct trace_request *request;
    struct profile *profile;
    struct ring_drain *drain;
    struct call_stream stream; /* the drain's, while that runs */
    struct kept_calls kept;
    uint32_t function_count;
    int64_t shortest; /* in ticks */
    atomic_bool is_end_wanted;
};

/* The drain frees it. */
struct watched_thread {
    struct traced_thread traced;
    struct drained_ring *ring;
};

/* These four run on the drain's thread. An owner is a traced thread. */
static void on_record(void *context, void *owner, const struct ring_record *record)
{
    call_stream_add(&((struct tracing *)context)->stream, owner, record);
}

static void on_dropped(void *context, void *owner, uint64_t count)
{
    call_stream_drop(&((struct tracing *)context)->stream, owner, count);
}

static void on_ring_ended(void *context, void *owner)
{
    call_stream_end_thread(&((struct tracing *)context)->stream, owner);
}

static void on_caught_up(void *context)
{
    struct tracing *const tracing = context;
    const struct traced_sink *const sink = &tracing->stream.sink;
    if (sink->flush(sink->context) || tracing->is_end_wanted)
        return;
    tracing->is_end_wanted = true;
    kill(getpid(), SIGCHLD); /* wakes the tracer */
}

static unsigned weigh(const struct ring_record *record)
{
    return call_stream_is_start(record);
}

static void on_function(void *context, uint32_t counter, const char *name, const char *module)
{
    struct tracing *const tracing = context;
    const size_t size = strlen(name) + 1;
    struct traced_function *const function = memory_zeroed(1, sizeof *function + size);
    function->id = counter;
    function->module = profile_string(tracing->profile, module);
    memcpy(function->name, name, size);
    tracing->stream.functions[counter] = function;
    tracing->function_count = counter + 1;
}

static void *on_block_given(void *context, const struct thread_block *block)
{
    struct tracing *const tracing = context;
    if (!tracing->stream.origin) {
        const double ticks_per_ns = block->file->settings->calibration.ticks_per_ns;
        tracing->stream.origin = runtime_ticks();
        tracing->stream.ns_per_tick = 1 / ticks_per_ns;
        tracing->shortest = (int64_t)fmin(
            ceil((double)tracing->request->shortest_ns * ticks_per_ns), (double)(INT64_MAX / 2));
    }
    if (tracing->shortest)
        trace_block_set_shortest(block->file, block->index, tracing->shortest);
    AUTO_FREE struct watched_thread *thread = memory_zeroed(1, sizeof *thread);
    thread->traced.id = (struct kept_thread){block->pid, block->tid};
    thread->ring =
        ring_drain_open(tracing->drain, block->file->fd, counters_place(block->index, 0), thread);
    if (thread->ring)
        return TAKE(thread);
    profile_warn(tracing->profile,
                 "Some threads are not traced, as their rings cannot be mapped: %s.",
                 strerror(errno));
    return NULL;
}

static void on_block_ending(void *context, void *data, const struct thread_block *block,
                            uint64_t now)
{
    const struct tracing *const tracing = context;
    struct watched_thread *const thread = data;
    struct proc_status status;
    if (tracing->request->has_timeline && proc_read_status(block->tid, &status))
        memcpy(thread->traced.id.name, status.name, sizeof status.name);
    AUTO_FREE struct record_list last = {0};
    trace_block_end_calls(block->file, block->index, now, tracing->shortest, &last);
    ring_drain_close(tracing->drain, thread->ring, block->file->keeps_spare, &last);
}

/* The target is on its own by now, so a signal may stop or end profkit if the reader keeps it
 * waiting. */
static void outwait_reader(const struct tracing *tracing)
{
    struct launch *const launch = tracing->request->functions.probes.launch;
    if (launch)
        signals_release(SIGTSTP);
    if (ring_drain_finish(tracing->drain, PATIENCE_NS))
        return;
    signals_poll();
    if (launch)
        launch_forward_signals(launch);
    /* Not `signals_release`, which would also deafen the stand-in: the two share a descriptor. */
    sigset_t ending, before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    pthread_sigmask(SIG_UNBLOCK, &ending, &before);
    ring_drain_finish(tracing->drain, UINT64_MAX);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static uint64_t count_calls(const struct profile *profile)
{
    size_t column = 0;
    profile_find_value_type(profile, VALUE_CALLS, &column);
    return (uint64_t)profile_total(profile, column);
}

/* A thread may be stopped for good between counting a call and writing its start. */
static void drop_unwritten(struct tracing *tracing)
{
    struct call_stream *const stream = &tracing->stream;
    const uint64_t calls = count_calls(tracing->profile), told = stream->traced + stream->dropped;
    if (tracing->request->shortest_ns || calls <= told)
        return;
    call_stream_drop(stream, NULL, calls - told);
    stream->sink.flush(stream->sink.context);
}

static void on_written(void *context, const struct calls_writer *writer)
{
    struct tracing *const tracing = context;
    const struct call_stream *const stream = &tracing->stream;
    struct profile *const profile = tracing->profile;
    outwait_reader(tracing);
    drop_unwritten(tracing);
    profile_set_property(profile, PROPERTY_TRACED_CALLS, "%" PRIu64, stream->traced);
    profile_set_property(profile, PROPERTY_DROPPED_CALLS, "%" PRIu64, stream->dropped);
    if (tracing->request->shortest_ns)
        profile_set_property(profile, PROPERTY_SHORTEST_TRACED_NS, "%" PRIu64,
                             tracing->request->shortest_ns);
    if (stream->saw_damage || ring_drain_saw_damage(tracing->drain))
        profile_warn(profile, "The program has overwritten the probes' memory, so the trace may be "
                              "wrong and is not whole.");
    if (stream->kept && stream->dropped)
        profile_warn(profile, "The timeline lacks the calls that were dropped.");
    if (stream->kept)
        kept_calls_write(stream->kept, writer);
}

static struct error *run(struct tracing *tracing)
{
    const struct ring_consumer consumer = {tracing,       on_record,    on_dropped,
                                           on_ring_ended, on_caught_up, weigh};
    CLEANUP(notice_relay_end) struct notice_relay relay = {0};
    TRY(notice_relay_begin(&relay));
    TRY(ring_drain_create(&consumer, &tracing->drain));
    struct function_request request = tracing->request->functions;
    request.observer = (struct function_observer){tracing, on_function, on_written};
    request.probes.measures_time = true;
    request.probes.routines =
        tracing->request->shortest_ns ? &runtime_tracing_slow : &runtime_tracing;
    request.probes.blocks = (struct block_watcher){tracing, on_block_given, on_block_ending};
    request.probes.is_end_wanted = &tracing->is_end_wanted;
    struct error *const error = collect_functions(&request, tracing->profile);
    ring_drain_destroy(tracing->drain);
    return error;
}

struct error *collect_trace(const struct trace_request *request, struct profile *profile)
{
    struct tracing tracing = {request, profile};
    struct call_stream *const stream = &tracing.stream;
    stream->sink = request->sink;
    stream->functions = memory_zeroed(RECORDS_BELOW_SPARE, sizeof *stream->functions);
    stream->kept = request->has_timeline ? &tracing.kept : NULL;
    struct error *const error = run(&tracing);
    for (uint32_t counter = 0; counter < tracing.function_count; counter++)
        free(stream->functions[counter]);
    free((void *)stream->functions);
    kept_calls_deinit(&tracing.kept);
    return error;
}
