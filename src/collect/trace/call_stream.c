#include "collect/trace/call_stream.h"

_Static_assert((int)TRACE_ARGUMENT_COUNT == (int)TRACED_ARGUMENT_COUNT &&
                   sizeof(struct trace_start) == sizeof(struct trace_end),
               "one size is checked for all records");

static int64_t in_ns(const struct call_stream *stream, uint64_t ticks)
{
    const double ns = (double)(int64_t)ticks * stream->ns_per_tick;
    return ns < 0 ? 0 : (int64_t)MIN(ns, (double)TIMELINE_LATEST_NS / 4);
}

static struct traced_event event_of(const struct traced_thread *thread, enum traced_kind kind,
                                    const struct traced_function *function, uint32_t depth)
{
    return (struct traced_event){kind,
                                 thread->id.pid,
                                 thread->id.tid,
                                 depth - 1,
                                 function,
                                 .time_ns = TRACED_UNKNOWN,
                                 .elapsed_ns = TRACED_UNKNOWN,
                                 .cpu_ns = TRACED_UNKNOWN};
}

static const struct open_call *innermost(const struct traced_thread *thread)
{
    static const struct open_call none = {0};
    return thread->open.count ? &vector_last(&thread->open) : &none;
}

/* The probes have forgotten these: a handler has jumped out of one, or calls were revived. */
static void abandon_calls_from(const struct call_stream *stream, struct traced_thread *thread,
                               uint32_t depth)
{
    for (const struct open_call *call; (call = innermost(thread))->depth >= depth;
         thread->open.count--) {
        const struct traced_event event =
            event_of(thread, TRACED_END_UNSEEN, call->function, call->depth);
        stream->sink.write(stream->sink.context, &event);
    }
}

/* A thread that was stopped just after writing a start has it written again for it. */
static bool is_open(const struct traced_thread *thread, const struct open_call *call)
{
    const struct open_call *const last = innermost(thread);
    return last->depth == call->depth && last->start == call->start &&
           last->function == call->function;
}

static void add_start(struct call_stream *stream, struct traced_thread *thread,
                      const struct traced_function *function, const struct trace_start *start)
{
    const uint8_t kind = ring_record_kind(&start->record);
    const struct open_call call = {function, start->record.ticks, trace_depth(&start->record)};
    if (kind != TRACE_START_ONLY) {
        if (is_open(thread, &call))
            return;
        abandon_calls_from(stream, thread, call.depth);
        vector_push(&thread->open, call);
    }
    struct traced_event event = event_of(
        thread, kind == TRACE_START_ONLY ? TRACED_START_ONLY : TRACED_START, function, call.depth);
    event.time_ns = in_ns(stream, call.start - stream->origin);
    event.arguments = kind == TRACE_START_WITHOUT_ARGUMENTS ? NULL : start->arguments;
    stream->traced++;
    stream->sink.write(stream->sink.context, &event);
}

static uint32_t path_of_innermost(struct kept_calls *kept, struct traced_thread *thread)
{
    struct open_call *const calls = thread->open.items;
    size_t known = thread->open.count;
    while (known && !calls[known - 1].path)
        known--;
    for (; known < thread->open.count; known++) {
        const struct open_call caller = known ? calls[known - 1] : (struct open_call){0};
        const uint32_t above = calls[known].depth == caller.depth + 1
                                   ? caller.path
                                   : kept_calls_path(kept, caller.path, COUNTER_DROPPED);
        calls[known].path = kept_calls_path(kept, above, calls[known].function->id);
    }
    return innermost(thread)->path;
}

static void keep_innermost(const struct call_stream *stream, struct traced_thread *thread,
                           int64_t end_ns)
{
    const int64_t start_ns = in_ns(stream, innermost(thread)->start - stream->origin);
    const uint64_t length_ns = (uint64_t)MAX(end_ns - start_ns, 1);
    if (!kept_calls_admit(stream->kept, length_ns))
        return;
    kept_calls_add(stream->kept, (struct kept_call){(uint64_t)start_ns, length_ns,
                                                    path_of_innermost(stream->kept, thread),
                                                    thread->id.pid, thread->id.tid});
    thread->has_kept_calls = true;
}

static void add_end(const struct call_stream *stream, struct traced_thread *thread,
                    const struct traced_function *function, const struct trace_end *end)
{
    static const enum traced_kind kinds[] = {[TRACE_RETURN] = TRACED_RETURN,
                                             [TRACE_TAIL_CALL] = TRACED_TAIL_CALL,
                                             [TRACE_LEFT] = TRACED_LEFT,
                                             [TRACE_UNFINISHED] = TRACED_UNFINISHED};
    const uint32_t depth = trace_depth(&end->record);
    struct traced_event event =
        event_of(thread, kinds[ring_record_kind(&end->record)], function, depth);
    abandon_calls_from(stream, thread, depth + 1);
    event.is_resumed = innermost(thread)->depth != depth || innermost(thread)->function != function;
    /* It has had its line. Only its own exit is news. */
    if (event.is_resumed && event.kind != TRACED_RETURN && event.kind != TRACED_TAIL_CALL)
        return;
    event.number = end->result;
    event.time_ns = in_ns(stream, end->record.ticks - stream->origin);
    event.elapsed_ns = in_ns(stream, (uint64_t)end->elapsed);
    if (event.kind != TRACED_UNFINISHED)
        event.cpu_ns = in_ns(stream, (uint64_t)end->elapsed - (uint64_t)end->off);
    if (!event.is_resumed) {
        if (stream->kept)
            keep_innermost(stream, thread, event.time_ns);
        thread->open.count--;
    } else {
        abandon_calls_from(stream, thread, depth);
    }
    stream->sink.write(stream->sink.context, &event);
}

void call_stream_add(struct call_stream *stream, struct traced_thread *thread,
                     const struct ring_record *record)
{
    const uint32_t counter = trace_counter(record);
    const struct traced_function *const function =
        counter < RECORDS_BELOW_SPARE ? stream->functions[counter] : NULL;
    if (!function || !trace_depth(record) || ring_record_size(record) != sizeof(struct trace_end) ||
        ring_record_kind(record) < TRACE_START || ring_record_kind(record) > TRACE_UNFINISHED)
        stream->saw_damage = true;
    else if (call_stream_is_start(record))
        add_start(stream, thread, function, (const struct trace_start *)record);
    else
        add_end(stream, thread, function, (const struct trace_end *)record);
}

void call_stream_drop(struct call_stream *stream, const struct traced_thread *thread,
                      uint64_t count)
{
    static const struct traced_thread unknown = {0};
    thread = thread ?: &unknown;
    struct traced_event event =
        event_of(thread, TRACED_DROPPED, NULL, innermost(thread)->depth + 1);
    event.number = count;
    stream->dropped += count;
    stream->sink.write(stream->sink.context, &event);
}

void call_stream_end_thread(struct call_stream *stream, struct traced_thread *thread)
{
    abandon_calls_from(stream, thread, 1);
    if (thread->has_kept_calls)
        kept_calls_name_thread(stream->kept, &thread->id);
    vector_deinit(&thread->open);
}
