/* The log through which the threads of a program, and of its forks, tell profkit of their blocks.
 *
 * It is one for all of them, so that a free stands before the reuse of its address without any
 * trust in clocks, and so that it can be very large: only the part that profkit has yet to read
 * takes memory. A thread claims a place, moves the head past it, writes, and marks the record as
 * whole. It never waits: what finds no room is counted as lost.
 *
 * Positions count words and never wrap. Unwritten words are zero. */
#pragma once

#include <stdint.h>

enum { HEAP_LOG_CLAIMS = 4097, HEAP_LOG_WORDS_OFFSET = 1 << 20 };

/* 1 + where a thread is writing, or 0. The second is for a signal's handler. A record that is not
 * whole and that nobody claims was cut short by its thread's end. */
struct heap_claim {
    _Alignas(64) uint64_t positions[2];
};

struct heap_log {
    _Alignas(128) uint64_t head;
    _Alignas(128) uint64_t granted; /* only profkit writes it: no record may end beyond it */
    uint64_t claim_count;           /* that have ever been given to a thread */
    _Alignas(128) uint64_t lost_allocations, lost_frees;
    uint64_t unseen_results;   /* of sampled calls that left by a way without a probe */
    uint64_t cut_stacks;       /* whose rest was left out to save room */
    uint64_t remembered_rests; /* stacks with a rest that profkit has been asked to keep */
    struct heap_claim claims[HEAP_LOG_CLAIMS];
};

_Static_assert(sizeof(struct heap_log) <= HEAP_LOG_WORDS_OFFSET, "the words follow");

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
