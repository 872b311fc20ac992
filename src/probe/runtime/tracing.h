/* What the tracing probes keep in a block, and the records that they put in its ring. Assembly
 * includes this too.
 *
 * A call is traced whole or not at all: its start is written only if that leaves room for the ends
 * of all open calls. The probes for slow calls write nothing until a call ends late enough. Its
 * callers are then known to be slow too, so their starts are written before its own. */
#pragma once

#include "probe/runtime/ring.h"

/* The ticks that make a call slow, negated, so that none is in a block of zeroes. */
#define TRACE_SHORTEST (BLOCK_AFTER_RING + RING_CONTROL)
#define TRACE_NOTES (TRACE_SHORTEST + 64) /* one for each frame, at the frame's offset */
#define NOTE_ARGUMENTS TRACE_NOTES
#define NOTE_CLOCK (TRACE_NOTES + 24)

/* The kinds of record. */
#define TRACE_START 1
#define TRACE_START_WITHOUT_ARGUMENTS 2
#define TRACE_START_ONLY 3 /* of a call whose end cannot be seen */
#define TRACE_RETURN 4
#define TRACE_TAIL_CALL 5
#define TRACE_LEFT 6
#define TRACE_UNFINISHED 7 /* profkit adds these, for the calls that are open at the end */

#ifndef __ASSEMBLER__

#include "probe/runtime/runtime.h"

enum { TRACE_ARGUMENT_COUNT = 3 };

/* A frame's `start` is one of these, unless its call has yet to prove slow. */
enum { START_WRITTEN = 0, START_DROPPED = 1 };

/* What is kept of a call that has yet to prove slow. */
struct trace_note {
    uint64_t arguments[TRACE_ARGUMENT_COUNT];
    int64_t clock; /* its frame's; if not, another call has used the note since */
};

struct trace_start {
    struct ring_record record;
    uint64_t arguments[TRACE_ARGUMENT_COUNT];
};

struct trace_end {
    struct ring_record record;
    uint64_t result;      /* only for TRACE_RETURN */
    int64_t elapsed, off; /* by the thread's clock */
};

_Static_assert(offsetof(struct trace_note, clock) == NOTE_CLOCK - TRACE_NOTES &&
                   sizeof(struct trace_note) <= FRAME_SIZE &&
                   TRACE_NOTES + FRAME_LIMIT * FRAME_SIZE <= BLOCK_SIZE,
               "the notes fit");

/* The detail of a record. `record` and `frame` are offsets, as in a block. */
static inline __attribute__((always_inline)) uint64_t trace_detail(uint32_t record, uint32_t frame)
{
    return (uint64_t)((record - BLOCK_RECORDS) / NODE_SIZE) << 17 | frame / FRAME_SIZE;
}

static inline uint32_t trace_counter(const struct ring_record *record)
{
    return (uint32_t)(ring_record_detail(record) >> 17);
}

/* From 1, for an outermost call, to FRAME_LIMIT. */
static inline uint32_t trace_depth(const struct ring_record *record)
{
    return (uint32_t)ring_record_detail(record) % (1 << 17);
}

extern const struct runtime_routines runtime_tracing, runtime_tracing_slow;

#endif
