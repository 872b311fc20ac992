/* Finds the heap block, or the program's own mapping, that holds an address.
 *
 * Blocks come and go thousands of times as often as one is sought, so they are kept in hash tables.
 * A block's level is the greatest power of two within its size. Two blocks of one level cannot
 * start in the same cell of that width, and one that holds an address starts at most two cells
 * below. */
#pragma once

#include "collect/heap/live_blocks.h"
#include "collect/heap/live_mappings.h"

/* All zeroes is an empty one. */
struct block_finder {
    struct live_blocks blocks;
    struct map cells; /* a level and a cell -> the address of the block that starts in it */
    uint64_t levels;  /* a bit for each that has been used */
    struct live_mappings mappings;
};

/* It replaces a block at the same address. */
void block_finder_add(struct block_finder *finder, struct live_block block);
void block_finder_remove(struct block_finder *finder, uint64_t address);
/* False if no block holds `address`. */
bool block_finder_find(const struct block_finder *finder, uint64_t address, struct live_block *out);
struct block_finder block_finder_copy(const struct block_finder *finder);
void block_finder_deinit(struct block_finder *finder);
