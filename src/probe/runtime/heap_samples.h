/* The sampled blocks that a process holds, so that only their frees are sent. Threads share the set
 * without a lock. An address may be in it twice while a realloc is giving it up. */
#pragma once

#include "probe/runtime/heap_target.h"

INLINE uint32_t samples_hash(uint64_t address)
{
    return (uint16_t)(address * HEAP_FILTER_FACTOR >> HEAP_FILTER_SHIFT);
}

INLINE bool samples_replace(struct heap_tables *tables, uint32_t hash, uint64_t from, uint64_t to)
{
    for (unsigned i = 0; i < 2 * HEAP_BUCKET_SLOTS; i++) {
        uint64_t *const slot = i < HEAP_BUCKET_SLOTS ? &tables->near[hash % HEAP_NEAR_BUCKETS][i]
                                                     : &tables->far[hash][i - HEAP_BUCKET_SLOTS];
        uint64_t expected = from;
        if (shared_load(slot) == from &&
            __atomic_compare_exchange_n(slot, &expected, to, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

INLINE void samples_add(struct heap_tables *tables, uint64_t address)
{
    const uint32_t hash = samples_hash(address);
    uint8_t *const count = &tables->filter[hash];
    if (__atomic_load_n(count, __ATOMIC_RELAXED) & HEAP_FILTER_FULL)
        return;
    if (samples_replace(tables, hash, 0, address))
        __atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST);
    else
        __atomic_fetch_or(count, HEAP_FILTER_FULL, __ATOMIC_SEQ_CST);
}

/* Whether the block may be a sampled one. It is then one no longer. */
INLINE bool samples_take(struct heap_tables *tables, uint64_t address)
{
    const uint32_t hash = samples_hash(address);
    const uint8_t count = __atomic_load_n(&tables->filter[hash], __ATOMIC_RELAXED);
    if (!address)
        return false;
    if (!(count & ~HEAP_FILTER_FULL) || !samples_replace(tables, hash, address, 0))
        return count & HEAP_FILTER_FULL;
    __atomic_fetch_sub(&tables->filter[hash], 1, __ATOMIC_SEQ_CST);
    return true;
}
