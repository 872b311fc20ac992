/* Takes any bytes through a ring and the stream of calls, for a unit test and a fuzzer. */
#pragma once

#include "collect/trace/call_stream.h"
#include "probe/ring/ring_reader.h"

enum { CHECKED_FUNCTIONS = 4 };

struct trace_tally {
    uint64_t starts, ends;
    bool is_unbalanced;
};

static inline void tally_event(void *context, const struct traced_event *event)
{
    struct trace_tally *const tally = context;
    tally->starts += event->kind == TRACED_START;
    tally->ends += event->kind >= TRACED_RETURN && !event->is_resumed;
    tally->is_unbalanced |= tally->ends > tally->starts || event->function->id >= CHECKED_FUNCTIONS;
}

/* Whether every start got one end. `size` is at most RING_CAPACITY. */
static inline bool trace_check(const void *bytes, size_t size, struct trace_tally *tally)
{
    static _Alignas(4096) uint8_t ring[RING_SIZE];
    static struct traced_function *_Atomic functions[RECORDS_BELOW_SPARE];
    for (uint32_t id = 0; id < CHECKED_FUNCTIONS; id++) {
        functions[id] = functions[id] ?: memory_zeroed(1, sizeof(struct traced_function) + 1);
        functions[id]->id = id;
    }
    struct ring_reader reader;
    ring_reader_init(&reader, ring, RING_CAPACITY);
    memcpy(ring + RING_RECORDS, bytes, size);
    ((struct ring_control *)(ring + RING_CONTROL))->head = size;
    ring_reader_look(&reader);
    AUTO_FREE struct record_list records = {0};
    ring_reader_take(&reader, SIZE_MAX, &records);
    CLEANUP(kept_calls_deinit) struct kept_calls kept = {0};
    struct call_stream stream = {{tally, tally_event}, functions, 1, 0.5, &kept};
    struct traced_thread thread = {{1, 1}};
    record_list_for_each (record, &records)
        call_stream_add(&stream, &thread, record);
    call_stream_end_thread(&stream, &thread);
    return !tally->is_unbalanced && tally->starts == tally->ends;
}
