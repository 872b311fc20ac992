/* A thread's block of counters, which its GS register points at. Assembly includes this too.
 *
 *     root context | state | frames | buckets | contexts | calls set aside | records (| spare)
 *
 * Everything in it is named by its offset, and a block of zeroes is a valid one. So a thread whose
 * block is shared, swapped or wiped under it can miscount, but cannot leave the block. */
#pragma once

#define FRAME_SIZE 40
#define NODE_SIZE 64
#define FRAME_LIMIT 0x10000
#define BUCKET_BITS 16
#define CONTEXT_LIMIT 0x10000
#define CONTEXT_DEPTH_LIMIT 256
#define ASIDE_LIMIT 0x4000
#define RECORD_LIMIT 0x80000

#define BLOCK_FRAMES 0x100
#define BLOCK_BUCKETS 0x281000
#define BLOCK_CONTEXTS (BLOCK_BUCKETS + (4 << BUCKET_BITS))
#define BLOCK_ASIDE 0x700000
#define BLOCK_RECORDS 0x800000
#define BLOCK_SIZE (BLOCK_RECORDS + RECORD_LIMIT * NODE_SIZE)

/* Probes that keep more than times have the upper three quarters of the records for it. */
#define RECORDS_BELOW_SPARE (RECORD_LIMIT / 4)
#define BLOCK_SPARE (BLOCK_RECORDS + RECORDS_BELOW_SPARE * NODE_SIZE)
#define SPARE_SIZE (BLOCK_SIZE - BLOCK_SPARE)

#define CONTEXT_HASH_PARENT 0x2c1b3c6d
#define CONTEXT_HASH_MIX 0x297a2d39

/* The offsets of the fields that assembly uses; the structures below explain them. */
#define NODE_SELF 0
#define NODE_CALLS 16
#define NODE_RECORD 24
#define NODE_PARENT 28
#define NODE_NEXT 32
#define NODE_LENGTHS NODE_PARENT
#define NODE_PACE NODE_NEXT
#define NODE_DEPTH 36
#define NODE_UNTIMED 40
#define NODE_INCLUSIVE 48
#define NODE_INCLUSIVE_OFF 56

#define FRAME_HEIGHT (BLOCK_FRAMES + 0)
#define FRAME_CLOCK (BLOCK_FRAMES + 8)
#define FRAME_OFF (BLOCK_FRAMES + 16)
#define FRAME_CONTEXT (BLOCK_FRAMES + 24)
#define FRAME_RECORD (BLOCK_FRAMES + 28)
#define FRAME_START (BLOCK_FRAMES + 32)

#define STATE_BUSY 64
#define STATE_LAST 72
#define STATE_CLOCK 80
#define STATE_OFF 88
#define STATE_STACK_TOP 96
#define STATE_GAP_LIMIT 104
#define STATE_ENTER_COST 112
#define STATE_LEAVE_COST 120
#define STATE_TOP 128
#define STATE_CONTEXT_COUNT 132
#define STATE_ASIDE_COUNT 136
#define STATE_OWED_BUCKET 208
#define STATE_OWED_CALLS 212
#define STATE_ARRIVED 216
#define STATE_UNTIL_GAUGE 224

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

/* A calling context, or the record of a counter. A record is also the context of those calls that
 * found no room in the tree. Times are in ticks. */
struct block_node {
    int64_t self;
    int64_t off; /* the part of `self` that was spent off the CPU */
    uint64_t calls;
    uint32_t record;
    union {
        uint32_t parent;
        uint32_t lengths; /* of a record: see lengths.h */
    };
    union {
        uint32_t next; /* in its bucket; always an older context */
        uint32_t pace; /* of a record: see light.h */
    };
    uint32_t depth; /* of a context in the tree; for a record, how many of its calls are open */
    /* Only in a record: */
    uint64_t untimed;                 /* calls that were just counted */
    int64_t inclusive, inclusive_off; /* of its outermost calls that have ended */
};

/* An open call. The first frame is a sentinel. */
struct block_frame {
    uint64_t height;    /* 1 + how far below the stack's top the call was made */
    int64_t clock, off; /* of the thread at that moment */
    uint32_t context, record;
    uint64_t start; /* in ticks; only the probes that need it set it */
};

/* A call that seemed to have ended, and its record's times before that was added to them. */
struct block_aside {
    struct block_frame frame;
    int64_t inclusive, inclusive_off;
    uint64_t length; /* 1 + what went into its histogram; 0 if nothing did */
};

struct block_state {
    uint64_t busy;      /* the stack pointer of the probe that is running, or 0 */
    uint64_t last;      /* the ticks at the latest probe */
    int64_t clock, off; /* the thread's time, without the probes' own, and its part off the CPU */
    uint64_t stack_top;
    uint64_t gap_limit; /* a longer time between probes may hide a context switch */
    int64_t enter_cost, leave_cost;
    uint32_t top; /* the offset of the innermost frame among the frames */
    uint32_t context_count;
    uint32_t aside_count;
    uint32_t aside_parent;      /* the offset of the frame that those were called from */
    int64_t aside_parent_clock; /* which tells that frame from a later one in its place */
    uint64_t asides, revivals;  /* how often calls were set aside, and turned out to be open */
    uint64_t ticks_per_ns;      /* times 2^32; 0 unless CPU time is measured */
    uint64_t synced_at, synced_cpu_ns; /* the ticks and the thread's CPU clock at one moment */
    uint32_t arena_next;    /* where the next histogram goes; 0 unless lengths are kept */
    uint32_t slowest_count; /* how many calls to keep of each counter */
    uint32_t lacks_lengths, lacks_slowest; /* as the arena was full */
    uint32_t owed_bucket, owed_calls;      /* the latest call's, which the next one adds */
    uint64_t arrived; /* as `last`, but from before any slow path that the probe has taken */
    /* For following the processor's speed: see gauge.h. */
    int32_t until_gauge;  /* timed calls */
    uint32_t usual_gauge; /* its reading when the usual costs were measured; 0 to keep the costs */
    uint32_t slowness;    /* its latest reading against that, in fine units */
    int64_t usual_enter_cost, usual_leave_cost; /* in fine units */
};

struct block_head {
    struct block_node root;
    struct block_state state;
};

#define BLOCK_CHECK(type, field, offset) \
    _Static_assert(offsetof(struct type, field) == (offset), "")
BLOCK_CHECK(block_node, calls, NODE_CALLS);
BLOCK_CHECK(block_node, depth, NODE_DEPTH);
BLOCK_CHECK(block_node, inclusive_off, NODE_INCLUSIVE_OFF);
BLOCK_CHECK(block_frame, record, FRAME_RECORD - BLOCK_FRAMES);
BLOCK_CHECK(block_head, state.busy, STATE_BUSY);
BLOCK_CHECK(block_head, state.context_count, STATE_CONTEXT_COUNT);
BLOCK_CHECK(block_head, state.owed_bucket, STATE_OWED_BUCKET);
BLOCK_CHECK(block_head, state.arrived, STATE_ARRIVED);
BLOCK_CHECK(block_head, state.until_gauge, STATE_UNTIL_GAUGE);
BLOCK_CHECK(block_head, state.aside_count, STATE_ASIDE_COUNT);
_Static_assert(BLOCK_FRAMES + FRAME_LIMIT * FRAME_SIZE <= BLOCK_BUCKETS &&
                   BLOCK_CONTEXTS + CONTEXT_LIMIT * NODE_SIZE <= BLOCK_ASIDE &&
                   BLOCK_ASIDE + ASIDE_LIMIT * sizeof(struct block_aside) <= BLOCK_RECORDS,
               "the parts do not overlap");
_Static_assert(sizeof(struct block_node) == NODE_SIZE && sizeof(struct block_frame) == FRAME_SIZE &&
                   sizeof(struct block_head) <= BLOCK_FRAMES,
               "the offsets that assembly uses");

static inline uint32_t block_record_offset(uint32_t counter)
{
    return BLOCK_RECORDS + counter * NODE_SIZE;
}

static inline __attribute__((always_inline)) uint32_t block_bucket(uint32_t record, uint32_t parent)
{
    return (parent * CONTEXT_HASH_PARENT + record) * CONTEXT_HASH_MIX >> (32 - BUCKET_BITS);
}

/* How much of the last `gap` ticks was off the CPU, given how both clocks moved since the sync. */
static inline __attribute__((always_inline)) int64_t
block_time_off_cpu(uint64_t since_sync, uint64_t cpu_ns, uint64_t ticks_per_ns, uint64_t gap)
{
    const int64_t off =
        (int64_t)(since_sync - (uint64_t)((__uint128_t)cpu_ns * ticks_per_ns >> 32));
    return off < 0 ? 0 : (uint64_t)off > gap ? (int64_t)gap : off;
}

#endif
