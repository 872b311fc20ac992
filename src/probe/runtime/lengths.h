/* The lengths of one counter's calls in one thread: a histogram, and the slowest calls. They are
 * taken from an arena in the block's spare part, on first use. Assembly includes this too.
 *
 * A probe whose block is swapped under it may write anywhere in the new one's arena. So an offset
 * that is read from the arena is read once, and checked. */
#pragma once

#include "probe/runtime/block.h"

/* Lengths under 32 ticks have a bucket each. Each later power of two has a row of 16 buckets. */
#define LENGTH_STEP_BITS 4
#define LENGTH_STEPS (1 << LENGTH_STEP_BITS)
#define LENGTH_ROWS (64 - LENGTH_STEP_BITS)
#define LENGTH_ROW_SIZE (LENGTH_STEPS * 8)

#define LENGTHS_THRESHOLD 0
#define LENGTHS_MIN 8
#define LENGTHS_SUM 16
#define LENGTHS_ROWS 56

#ifndef __ASSEMBLER__

enum { KEPT_CALLERS = 26 };
/* A record's `lengths`, once a call has found the arena full. */
enum { LENGTHS_HAD_NO_ROOM = 1 };

/* Offset 0 stands for none. */
struct block_lengths {
    uint64_t threshold; /* a call this long is a new maximum, or one of the slowest */
    uint64_t min, sum, max;
    uint64_t left;              /* calls that did not return */
    uint64_t previous_min;      /* for a call that is retracted */
    uint32_t slowest;           /* the offset of `slowest_count` of them, in no order; or 0 */
    uint32_t is_partial;        /* a row found no room */
    uint32_t rows[LENGTH_ROWS]; /* offsets of 64-bit counts, or 0 */
};

struct block_long_call {
    uint64_t length, start; /* the start is 0 in an empty place */
    uint32_t outer_context; /* of the caller beyond those in `callers`; 0 if there is none */
    uint16_t outer_count;   /* how many calls were open beyond them */
    uint8_t caller_count, was_left;
    uint32_t callers[KEPT_CALLERS]; /* records, innermost first */
};

BLOCK_CHECK(block_lengths, min, LENGTHS_MIN);
BLOCK_CHECK(block_lengths, sum, LENGTHS_SUM);
BLOCK_CHECK(block_lengths, rows, LENGTHS_ROWS);

static inline __attribute__((always_inline)) uint32_t length_bucket(uint64_t length)
{
    const uint32_t shift =
        (uint32_t)(63 - LENGTH_STEP_BITS - __builtin_clzll(length | LENGTH_STEPS));
    return shift * LENGTH_STEPS + (uint32_t)(length >> shift);
}

#endif
