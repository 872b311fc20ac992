/* A thread's ring, through which its probes hand records to profkit. It opens the spare part of the
 * thread's block. Assembly includes this too.
 *
 *     control | records | overhang
 *
 * The thread alone writes, and never waits: a record that finds no room is dropped and counted, and
 * the next one that does is preceded by a gap record. Positions count bytes and never wrap. A
 * record starts at its position modulo the capacity and is all in one piece, so it may reach into
 * the overhang. A ring of zeroes has no room. */
#pragma once

#include "probe/runtime/block.h"

#define RING_CAPACITY 0x800000
#define RING_LARGEST_RECORD 0x40000
/* From the ring's start. The control lies where the pages of a block's other hot words have none,
 * since a load waits for any store whose address has the same low 12 bits. */
#define RING_CONTROL 0x800
#define RING_RECORDS 0x1000
#define RING_SIZE (RING_RECORDS + RING_CAPACITY + RING_LARGEST_RECORD)

#define BLOCK_RING BLOCK_SPARE
/* The rest of the spare part is for the probes that use the ring. */
#define BLOCK_AFTER_RING (BLOCK_RING + RING_SIZE)

#ifndef __ASSEMBLER__

struct ring_control {
    uint64_t head;    /* the position after the last whole record */
    uint64_t limit;   /* `granted` as last seen; 0 after a drop */
    uint64_t dropped; /* in all */
    uint64_t marked;  /* how many of those a gap record has told of */
    /* Only profkit writes this, in a cache line of its own: no record may end beyond it. */
    _Alignas(128) uint64_t granted;
};

/* Every record starts so, and is a whole number of words. */
struct ring_record {
    uint64_t label; /* see ring_label */
    uint64_t ticks; /* by which the records of all threads are put in order */
};

/* The other kinds, up to 255, are the client's. */
enum { RING_GAP = 0 };

struct ring_gap {
    struct ring_record record;
    uint64_t dropped; /* since the ring began */
};

/* `size` is in bytes, and `detail` is 40 bits that the client may use. */
static inline __attribute__((always_inline)) uint64_t ring_label(uint64_t size, uint64_t kind,
                                                                 uint64_t detail)
{
    return size / sizeof(uint64_t) | kind << 16 | detail << 24;
}

static inline size_t ring_record_size(const struct ring_record *record)
{
    return (uint16_t)record->label * sizeof(uint64_t);
}

static inline uint8_t ring_record_kind(const struct ring_record *record)
{
    return (uint8_t)(record->label >> 16);
}

static inline uint64_t ring_record_detail(const struct ring_record *record)
{
    return record->label >> 24;
}

#endif
