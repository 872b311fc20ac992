/* The blocks of one process that have been sampled and not yet freed. */
#pragma once

#include "base/map.h"

struct live_block {
    uint64_t address, size;
    uint32_t site; /* the caller's number for where it was allocated */
};

/* All zeroes is an empty table. A block takes one entry of a map, as there may be many millions. */
struct live_blocks {
    struct map by_address; /* -> its site, and its size if that fits */
    struct map huge_sizes; /* by address */
};

/* No block may be at that address yet. */
void live_blocks_add(struct live_blocks *blocks, struct live_block block);
/* Both are false if no block starts at `address`. */
bool live_blocks_find(const struct live_blocks *blocks, uint64_t address, struct live_block *out);
bool live_blocks_take(struct live_blocks *blocks, uint64_t address, struct live_block *out);
/* For an entry of `by_address`. */
struct live_block live_blocks_read(const struct live_blocks *blocks, const struct map_entry *entry);
struct live_blocks live_blocks_copy(const struct live_blocks *blocks);
void live_blocks_deinit(struct live_blocks *blocks);
