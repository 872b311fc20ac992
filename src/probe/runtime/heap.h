/* The memory that the heap probes use. Assembly includes this too.
 *
 * Each thread has a `heap_thread` in its block. Each process has an area:
 *
 *     heap_tables (private, so a fork copies them with the heap) | heap_log (shared with profkit)
 *
 * A block of zeroes turns the probes off, and an area of zeroes has no room for records. */
#pragma once

#include "probe/runtime/block.h"

#define BLOCK_HEAP 0x800
#define BLOCK_HEAP_RETURNS 0x1000

#define HEAP_OPEN (BLOCK_HEAP + 0)
#define HEAP_OPEN_RETURN (BLOCK_HEAP + 8)
#define HEAP_BUDGET (BLOCK_HEAP + 16)
#define HEAP_PENDING_AT (BLOCK_HEAP + 24)
#define HEAP_FILTER (BLOCK_HEAP + 32)

/* In place of the return address of a `new`, which gives way to any allocating call inside it. */
#define HEAP_GIVES_WAY 1
#define HEAP_GIVES_WAY_PENDING 2

/* From a routine's stack pointer to the return address of the allocator's function. */
#define HEAP_TO_RETURN_ADDRESS 176

/* An address's hash is 16 bits of (address / 16 + address / 1 MB), made by one multiplication.
 * Blocks that lie together share a cache line of the filter, and aligned ones are still spread. */
#define HEAP_FILTER_FACTOR 0x10001
#define HEAP_FILTER_SHIFT 20

#ifndef __ASSEMBLER__

#include "probe/runtime/runtime.h"

#include <stdbool.h>

/* The first two are for a function whose first argument is the size, and whose result is the block.
 * Those that enter take a heap_function as their argument. The last is for a jump to memset or the
 * like, which is given the block and returns it. */
extern const struct guarded_routine runtime_heap_malloc, runtime_heap_new, runtime_heap_enter,
    runtime_heap_free, runtime_heap_leave, runtime_heap_leave_to_fill;

enum heap_role {
    HEAP_ALLOCATES = 1,
    HEAP_MAY_THROW, /* it allocates, and gives way to any such function that it calls */
    HEAP_MAPS,
    HEAP_REMAPS,
    HEAP_UNMAPS,
    HEAP_FREES,
    HEAP_DISCARDS, /* it frees many blocks at once, and does not say which */
};

enum heap_result {
    HEAP_RETURNS_BLOCK,
    HEAP_STORES_BLOCK,   /* through its first argument, and returns 0 */
    HEAP_RETURNS_SIZE,   /* of the block, which has stayed in place */
    HEAP_RETURNS_STRING, /* whose length is the size */
};

/* How a function is called. Arguments are numbered from 1, and 0 is none. */
union heap_function {
    struct {
        unsigned role : 3, size_argument : 3, count_argument : 3;
        unsigned resizes : 1; /* the block in its first argument */
        unsigned result : 2, frees_on_failure : 1;
        unsigned takes_heap : 1; /* before the arguments that are numbered */
        unsigned allocator : 8;
    };
    uint32_t bits;
};

struct heap_thread {
    /* The outermost call of an allocator that is under way: where its return address is, and that
     * address, which tells it from a call that has been left unseen. That is 0 if none is open. */
    uint64_t open, open_return;
    uint64_t budget;     /* the allocation that uses up these bytes is sampled */
    uint64_t pending_at; /* `open` if that call's result is wanted; else 0 */
    uint64_t filter;     /* its distance from the block */
    uint64_t function, size, first_argument, is_sampled, is_releasing; /* of the pending call */
    uint64_t area, log_mask, every, random;
    uint64_t tid, claim;
    uint64_t writer; /* the stack pointer of the probe that is writing a record, or 0 */
    /* The thread's own stack is known to be mapped from `low` to `top`, and lies above `floor`. */
    uint64_t stack_floor, stack_low, stack_top;
};

BLOCK_CHECK(heap_thread, open_return, HEAP_OPEN_RETURN - BLOCK_HEAP);
BLOCK_CHECK(heap_thread, budget, HEAP_BUDGET - BLOCK_HEAP);
BLOCK_CHECK(heap_thread, pending_at, HEAP_PENDING_AT - BLOCK_HEAP);
BLOCK_CHECK(heap_thread, filter, HEAP_FILTER - BLOCK_HEAP);

enum {
    HEAP_MOST_MODULES = 4096,
    HEAP_MOST_OWN_RANGES = 128,
    HEAP_MOST_INDEXED = 1 << 20,
    HEAP_MOST_RETURNS = 16384,
    HEAP_RULE_BITS = 15,
    HEAP_SENT_BITS = 16,
    HEAP_BUCKET_SLOTS = 8,
    HEAP_NEAR_BUCKETS = 1 << 12,
    HEAP_FILTER_SIZE = 1 << 16,
    HEAP_FILTER_FULL = 0x80, /* some sampled address is in no bucket, so every free is sent */
    HEAP_TABLES_SIZE = 14 << 20,
};

struct heap_range {
    uint64_t start, size;
};

/* A function's start and its record in .eh_frame, from the module's `base`. */
struct heap_index_entry {
    int32_t start, record;
};

/* profkit writes one from first to last while threads run, so `code` comes at the end. */
struct heap_module {
    uint64_t identity; /* for profkit */
    uint64_t base, index, index_count;
    struct heap_range code;
};

struct heap_tables_head {
    uint64_t salt; /* of the stacks' hashes; it changes when addresses may mean other code */
    uint64_t module_count, own_count, indexed_count;
    struct heap_range own[HEAP_MOST_OWN_RANGES]; /* code whose mappings are an allocator's */
};

struct heap_tables {
    struct heap_tables_head head;
    struct heap_module modules[HEAP_MOST_MODULES];
    /* How many sampled blocks have each hash, and their addresses. The near buckets are tried
     * first, so that a small heap touches few pages. */
    _Alignas(64) uint8_t filter[HEAP_FILTER_SIZE];
    uint64_t near[HEAP_NEAR_BUCKETS][HEAP_BUCKET_SLOTS];
    uint64_t far[HEAP_FILTER_SIZE][HEAP_BUCKET_SLOTS];
    uint64_t rules[1 << HEAP_RULE_BITS][2];             /* see heap_stack.c */
    uint64_t sent[1 << HEAP_SENT_BITS];                 /* hashes of stacks that profkit knows */
    struct heap_index_entry indexed[HEAP_MOST_INDEXED]; /* for modules with no index of their own */
};

_Static_assert(sizeof(struct heap_tables) <= HEAP_TABLES_SIZE, "the tables end before the log");

/* How to get from a frame to its caller's. */
enum heap_rule_kind {
    RULE_NO_MODULE,
    RULE_FROM_SP,
    RULE_FROM_FP,
    RULE_OUTERMOST,
    RULE_FOR_PROFKIT, /* there is none, or it is not a plain one */
    RULE_NO_CALLER,   /* a function's start stands for a return address, as at a coroutine's base */
};

union heap_rule {
    struct {
        unsigned kind : 3;
        unsigned saved_fp : 8; /* in words below the frame's end; 0 if it is unchanged */
        unsigned words : 21;   /* from the register to the frame's end */
    };
    uint32_t bits;
};

/* From the unwind table in the target's memory. */
__attribute__((visibility("hidden"))) union heap_rule
runtime_heap_find_rule(const struct heap_tables *tables, uint64_t return_address);

/* The bytes until the next sample: exponential with the mean `every`, and rounded up. */
static inline __attribute__((always_inline)) uint64_t heap_draw_budget(uint64_t every,
                                                                       uint64_t *random)
{
    const uint64_t GOLDEN = 0x9e3779b97f4a7c15, LN_2 = 0xb17217f7; /* the second times 2^32 */
    if (every <= 1)
        return 0;
    uint64_t bits = *random += GOLDEN;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 31) * GOLDEN;
    bits = (bits ^ bits >> 32) | 1;
    /* Each squaring of a number from 1 to 2 yields one bit of its logarithm. */
    const int zeroes = __builtin_clzll(bits);
    uint64_t mantissa = bits << zeroes, minus_log = (uint64_t)(zeroes + 1) << 32;
    for (int bit = 31; bit >= 0; bit--) {
        mantissa = (uint64_t)((__uint128_t)mantissa * mantissa >> 64);
        const uint64_t is_set = mantissa >> 63;
        minus_log -= is_set << bit;
        mantissa <<= !is_set;
    }
    return (uint64_t)((__uint128_t)minus_log * LN_2 * every >> 64) + 1;
}

#endif
