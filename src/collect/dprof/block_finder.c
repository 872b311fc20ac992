#include "collect/dprof/block_finder.h"

enum { LEVEL_BITS = 7, CELLS_SPANNED = 3 };

static unsigned level_of(uint64_t size)
{
    return 63 - (unsigned)__builtin_clzll(size);
}

static uint64_t key_of(unsigned level, uint64_t cell)
{
    return cell << LEVEL_BITS | level;
}

void block_finder_remove(struct block_finder *finder, uint64_t address)
{
    struct live_block block;
    if (!live_blocks_take(&finder->blocks, address, &block))
        return;
    const unsigned level = level_of(block.size);
    const uint64_t key = key_of(level, address >> level);
    const struct map_entry *const cell = map_find(&finder->cells, key);
    if (cell && cell->value == address)
        map_remove(&finder->cells, key);
}

void block_finder_add(struct block_finder *finder, struct live_block block)
{
    block_finder_remove(finder, block.address);
    if (!block.size)
        return;
    const unsigned level = level_of(block.size);
    live_blocks_add(&finder->blocks, block);
    map_insert(&finder->cells, key_of(level, block.address >> level))->value = block.address;
    finder->levels |= UINT64_C(1) << level;
}

/* Small blocks come first: an allocator may cut them out of a large one that it got from another.
 */
bool block_finder_find(const struct block_finder *finder, uint64_t address, struct live_block *out)
{
    for (uint64_t rest = finder->levels; rest; rest &= rest - 1) {
        const unsigned level = (unsigned)__builtin_ctzll(rest);
        for (uint64_t back = 0; back < CELLS_SPANNED; back++) {
            const struct map_entry *const cell =
                map_find(&finder->cells, key_of(level, (address >> level) - back));
            if (cell && live_blocks_find(&finder->blocks, cell->value, out) &&
                address - out->address < out->size)
                return true;
        }
    }
    return false;
}

struct block_finder block_finder_copy(const struct block_finder *finder)
{
    struct block_finder copy = {live_blocks_copy(&finder->blocks), map_copy(&finder->cells),
                                finder->levels};
    vector_for_each (mapping, &finder->mappings)
        vector_push(&copy.mappings, *mapping);
    return copy;
}

void block_finder_deinit(struct block_finder *finder)
{
    live_blocks_deinit(&finder->blocks);
    map_deinit(&finder->cells);
    vector_deinit(&finder->mappings);
}
