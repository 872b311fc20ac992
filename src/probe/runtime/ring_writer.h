/* The target's end of a ring. Only a probe that has marked the block as busy may write a record.
 * One that has interrupted another may still call `ring_drop`. */
#pragma once

#include "probe/runtime/in_target.h"
#include "probe/runtime/ring.h"

#define RING IN_BLOCK(struct ring_control, BLOCK_RING + RING_CONTROL)
/* Where the next record goes. */
#define RING_NEXT(type) IN_BLOCK(type, BLOCK_RING + RING_RECORDS + RING->head % RING_CAPACITY)

/* The reader has had these lines in its cache, so they take long to get back. */
enum { RING_FETCH_AHEAD = 512 };

INLINE void ring_drop(void)
{
    /* One instruction, so that a signal handler cannot lose a count. */
    __asm__ volatile("incq %%gs:%c0"
                     :
                     : "i"(BLOCK_RING + RING_CONTROL + offsetof(struct ring_control, dropped))
                     : "cc", "memory");
    RING->limit = 0;
}

/* Hands over the record at RING_NEXT. */
INLINE void ring_commit(uint64_t size)
{
    const uint64_t head = RING->head + size;
    RING->head = head;
    __asm__ volatile("prefetchw %%gs:%c1(%0)"
                     :
                     : "r"(head % RING_CAPACITY),
                       "i"(BLOCK_RING + RING_RECORDS + RING_FETCH_AHEAD));
}

/* Whether `size` more bytes fit, after any gap record that is due, which it writes. A client that
 * must be sure of room for later records adds their size, with that of a gap record for each. */
INLINE int ring_has_room(uint64_t size, uint64_t ticks)
{
    if (__builtin_expect(RING->head + size + sizeof(struct ring_gap) <= RING->limit, 1))
        return 1;
    const uint64_t granted = RING->granted;
    if (RING->head + size + sizeof(struct ring_gap) > granted)
        return 0;
    RING->limit = granted; /* first, so that a handler's drop from here on is noticed next time */
    const uint64_t dropped = RING->dropped;
    if (dropped != RING->marked) {
        volatile struct ring_gap __seg_gs *const gap = RING_NEXT(struct ring_gap);
        gap->record.label = ring_label(sizeof *gap, RING_GAP, 0);
        gap->record.ticks = ticks;
        gap->dropped = RING->marked = dropped;
        ring_commit(sizeof *gap);
    }
    return 1;
}
