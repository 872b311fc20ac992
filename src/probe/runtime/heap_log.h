/* The log through which the threads of a program, and of its forks, tell profkit of their blocks.
 *
 * It is one for all of them, so that a free stands before the reuse of its address without any
 * trust in clocks, and so that it can be very large: only the part that profkit has yet to read
 * takes memory. A thread claims a place, moves the head past it, writes, and marks the record as
 * whole. It never waits: what finds no room is counted as lost.
 *
 *     heap_log | warm parts | cold parts
 *
 * Positions count words and never wrap. Unwritten words are zero. Each part of the log has a cold
 * place, whose pages are freed once it is read. Faulting those in would be a third of the probes'
 * cost, so while records come fast, profkit lends the next parts a warm place, whose pages stay. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    HEAP_LOG_CLAIMS = 4097,
    HEAP_PART_SIZE = 1 << 20,
    HEAP_PART_WORDS = HEAP_PART_SIZE / sizeof(uint64_t),
    HEAP_WARM_PARTS = 7,
    HEAP_MOST_PARTS = 512,
    HEAP_COLD_PLACE = HEAP_WARM_PARTS + 1, /* the warm ones are numbered from 1 */
    HEAP_LOG_WORDS_OFFSET = HEAP_COLD_PLACE * HEAP_PART_SIZE,
};

/* 1 + where a thread is writing, or 0. The second is for a signal's handler. A record that is not
 * whole and that nobody claims was cut short by its thread's end. */
struct heap_claim {
    _Alignas(64) uint64_t positions[2];
};

struct heap_log {
    uint32_t tracer; /* its thread id, for as long as it lives; see heap/lifeline.h */
    _Alignas(128) uint64_t head;
    _Alignas(128) uint64_t granted; /* only profkit writes it: no record may end beyond it */
    uint64_t claim_count;           /* that have ever been given to a thread */
    _Alignas(128) uint64_t lost_allocations, lost_frees;
    uint64_t unseen_results;   /* of sampled calls that left by a way without a probe */
    uint64_t discards;         /* calls of a HEAP_DISCARDS */
    uint64_t cut_stacks;       /* whose rest was left out to save room */
    uint64_t remembered_rests; /* stacks with a rest that profkit has been asked to keep */
    /* Of each part; 0 until a writer or profkit has decided it. */
    _Alignas(128) uint8_t places[HEAP_MOST_PARTS];
    struct heap_claim claims[HEAP_LOG_CLAIMS];
};

_Static_assert(sizeof(struct heap_log) <= HEAP_PART_SIZE, "the parts follow");

static inline __attribute__((always_inline)) uint64_t heap_log_part_of(uint64_t position,
                                                                       uint64_t mask)
{
    return (position & mask) / HEAP_PART_WORDS % HEAP_MOST_PARTS;
}

/* The first word of the part that has `position`. `mask` is one less than the log's words. */
static inline __attribute__((always_inline)) uint64_t *
heap_log_part(struct heap_log *log, uint64_t position, uint64_t mask)
{
    const uint64_t part = heap_log_part_of(position, mask);
    uint8_t place = __atomic_load_n(&log->places[part], __ATOMIC_ACQUIRE);
    if (__builtin_expect(!place, 0))
        place = __sync_val_compare_and_swap(&log->places[part], 0, HEAP_COLD_PLACE);
    const bool is_warm = place && place < HEAP_COLD_PLACE;
    return (uint64_t *)log + (is_warm ? place : HEAP_COLD_PLACE + part) * HEAP_PART_WORDS;
}

/* Every record starts with a label and the ticks. What follows is named here. */
enum heap_record_kind {
    HEAP_RECORD_STACK = 1, /* see heap_stack_record */
    HEAP_RECORD_ALLOCATED, /* address, size, stack's hash */
    HEAP_RECORD_MAPPED,    /* the same */
    HEAP_RECORD_REMAPPED,  /* the same */
    HEAP_RECORD_FREED,     /* address */
    HEAP_RECORD_UNMAPPED,  /* address, size */
    /* A realloc or mremap has begun, so another thread may be given the address at any time. The
     * size is 0 for a block. One of the next two ends it. */
    HEAP_RECORD_RELEASING, /* address, size */
    HEAP_RECORD_RELEASED,
    HEAP_RECORD_KEPT,
};

enum { HEAP_RECORD_HEAD_WORDS = 2, HEAP_LARGEST_RECORD_WORDS = 0xffff };

union heap_label {
    struct {
        uint64_t words : 16, kind : 7, is_whole : 1, tid : 24, mark : 16;
    };
    uint64_t bits;
};

enum { HEAP_LABEL_MARK = 0xa110 };

union heap_stack_shape {
    struct {
        uint64_t count : 16, allocator : 8, is_whole : 1;
        uint64_t is_remembered : 1; /* else only the thread's next record names its hash */
    };
    uint64_t bits;
};

struct heap_stack_record {
    uint64_t hash;
    union heap_stack_shape shape;
    uint64_t sp, fp;    /* on return to the last */
    uint64_t returns[]; /* and then the rest of the stack, from `sp` */
};
