/* Turns the records of the tracing probes into events, and matches each end with its start. The
 * records are untrusted. It runs on the drain's thread, and does no I/O of its own. */
#pragma once

#include "collect/trace/kept_calls.h"
#include "probe/runtime/tracing.h"
#include "profile/traced_event.h"

struct open_call {
    const struct traced_function *function;
    uint64_t start; /* in ticks */
    uint32_t depth;
    uint32_t path; /* 0 until it is needed */
};

/* All zeroes but `id` is a new one. */
struct traced_thread {
    struct kept_thread id;
    VECTOR(struct open_call) open; /* outermost first */
    bool has_kept_calls;
};

/* The tracer may add to the functions meanwhile. It sets the clock before the first record. */
struct call_stream {
    struct traced_sink sink;
    struct traced_function *_Atomic *functions; /* RECORDS_BELOW_SPARE of them, by counter */
    uint64_t origin;                            /* in ticks */
    double ns_per_tick;
    struct kept_calls *kept; /* NULL if no timeline is wanted */
    uint64_t traced, dropped;
    bool saw_damage;
};

void call_stream_add(struct call_stream *stream, struct traced_thread *thread,
                     const struct ring_record *record);
/* `thread` may be NULL. */
void call_stream_drop(struct call_stream *stream, const struct traced_thread *thread,
                      uint64_t count);
/* Frees what the thread holds. */
void call_stream_end_thread(struct call_stream *stream, struct traced_thread *thread);

static inline bool call_stream_is_start(const struct ring_record *record)
{
    return ring_record_kind(record) >= TRACE_START && ring_record_kind(record) <= TRACE_START_ONLY;
}
