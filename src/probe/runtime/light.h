/* What a light run keeps in the block's spare part. Assembly includes this too.
 *
 *     state | skipped calls | samples | trials | the arena of lengths.h
 *
 * A function that has proved frequent and short is `light`. While a thread is in PHASE_SKIPPING,
 * its calls are counted in its record and noted on a small stack, and no clock is read. The other
 * phases time every call. Whole stretches are sampled, and not single calls, since a probe that
 * runs rarely is mispredicted and would measure itself. */
#pragma once

#include "probe/runtime/block.h"

#define PACE_UNPROVED 0
#define PACE_LIGHT 1
#define PACE_NO_LONGER_LIGHT 2

#define PHASE_WATCHING 0 /* after a long gap, or to warm the probes up for a sample */
#define PHASE_SAMPLING 1
#define PHASE_SKIPPING 2

/* In calls. */
#define TRIAL_CALLS 2048
#define WATCHED_CALLS 256
#define SAMPLED_CALLS 768
#define SKIPPED_PER_SAMPLED 96
#define SKIPPED_PER_READING 512 /* of the clock, at most */

#define LIGHT_STATE (BLOCK_SPARE + 0x40)
#define LIGHT_CREDIT (LIGHT_STATE + 0)
#define LIGHT_GRANTED (LIGHT_STATE + 4)
#define LIGHT_TOP (LIGHT_STATE + 8)
#define LIGHT_PHASE (LIGHT_STATE + 12)
#define LIGHT_CALLS_LEFT (LIGHT_STATE + 16)
#define LIGHT_WEIGHT (LIGHT_STATE + 20)
#define LIGHT_LONG_GAP (LIGHT_STATE + 24)
#define LIGHT_TRIAL_TICKS (LIGHT_STATE + 32)
#define LIGHT_OFF (LIGHT_STATE + 40)
#define LIGHT_ENDED_PACE (LIGHT_STATE + 48)

#define SKIPPED_SIZE 16
#define SKIPPED_KEY (BLOCK_SPARE + 0x100)
#define SKIPPED_RECORD (SKIPPED_KEY + 8)
/* Added to a key and the stack's top, this gives the height that the call's frame would have. */
#define SKIPPED_KEY_TO_HEIGHT 50

/* A node's sample is at its offset times 5/8. Only the root's lies among the parts above. */
#define SAMPLE_CALLS BLOCK_SPARE
#define SAMPLE_SELF (BLOCK_SPARE + 8)

/* A record's trial is at a quarter of its offset. */
#define BLOCK_TRIALS (BLOCK_SPARE + BLOCK_SPARE / 8 * 5)
#define TRIAL_TICKS (BLOCK_TRIALS - BLOCK_RECORDS / 4)
#define TRIAL_COUNT (TRIAL_TICKS + 8)
#define LIGHT_ARENA (TRIAL_TICKS + BLOCK_SPARE / 4)

#ifndef __ASSEMBLER__

struct light_state {
    int32_t credit, granted; /* calls that may yet be skipped, now and at the last reading */
    uint32_t top;            /* the offset of the innermost skipped call; 0 if none is open */
    uint32_t phase;
    int32_t calls_left;   /* of a phase that times */
    uint32_t weight;      /* of the call that is ending, in its histogram */
    int64_t long_gap;     /* a longer one stands only for itself */
    int64_t trial_ticks;  /* what TRIAL_CALLS short calls take at most */
    int64_t off;          /* the thread's time off the CPU, at the last reading */
    uint32_t ended_pace;  /* of the call that the latest probe of a sample ended; else 0 */
    int64_t skip_cost;    /* of one call at the usual speed, in the fine units of gauge.h */
    int64_t until_sample; /* skipped calls */
    uint64_t phase_start, random;
    int64_t overrun;  /* how much longer the latest skipped calls took than short ones can */
    int64_t doubtful; /* the ticks of long gaps that had skipped calls in them */
};

/* A skipped call that began after the last reading of the clock, and is open. */
struct light_skipped {
    uint64_t key; /* the complement of the probe's stack pointer */
    uint32_t record, unused;
};

/* Of a context. */
struct light_sample {
    uint64_t calls; /* that began in a sample, of a light function */
    /* In samples: next to calls of light functions while its own was not light, and while it was.
     */
    int64_t self[2];
    int64_t pooled;   /* its time among skipped calls, less their cost; not in the node's `self` */
    uint64_t skipped; /* how many those were */
};

/* A function's latest timed calls. */
struct light_trial {
    int64_t ticks;
    uint32_t calls;
    uint32_t start; /* ticks >> 16 */
};

BLOCK_CHECK(light_state, weight, LIGHT_WEIGHT - LIGHT_STATE);
BLOCK_CHECK(light_state, ended_pace, LIGHT_ENDED_PACE - LIGHT_STATE);
BLOCK_CHECK(light_state, trial_ticks, LIGHT_TRIAL_TICKS - LIGHT_STATE);
_Static_assert(sizeof(struct light_sample) == NODE_SIZE / 8 * 5 &&
                   sizeof(struct light_trial) == NODE_SIZE / 4 &&
                   LIGHT_STATE + sizeof(struct light_state) <= SKIPPED_KEY,
               "the offsets that assembly uses");

static inline __attribute__((always_inline)) uint32_t light_sample_offset(uint32_t node)
{
    return BLOCK_SPARE + node / 8 * 5;
}

#endif
