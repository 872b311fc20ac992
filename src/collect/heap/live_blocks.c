#include "collect/heap/live_blocks.h"

#include "base/memory.h"

static const uint32_t HUGE_SIZE = UINT32_MAX;

void live_blocks_add(struct live_blocks *blocks, struct live_block block)
{
    map_insert(&blocks->by_address, block.address)->value =
        map_pair(block.site, (uint32_t)MIN(block.size, HUGE_SIZE));
    if (block.size >= HUGE_SIZE)
        map_insert(&blocks->huge_sizes, block.address)->value = block.size;
}

struct live_block live_blocks_read(const struct live_blocks *blocks, const struct map_entry *entry)
{
    const uint32_t size = (uint32_t)entry->value;
    return (struct live_block){
        entry->key, size == HUGE_SIZE ? map_find(&blocks->huge_sizes, entry->key)->value : size,
        (uint32_t)(entry->value >> 32)};
}

bool live_blocks_find(const struct live_blocks *blocks, uint64_t address, struct live_block *out)
{
    const struct map_entry *const entry = map_find(&blocks->by_address, address);
    if (entry)
        *out = live_blocks_read(blocks, entry);
    return entry;
}

bool live_blocks_take(struct live_blocks *blocks, uint64_t address, struct live_block *out)
{
    if (!live_blocks_find(blocks, address, out))
        return false;
    map_remove(&blocks->by_address, address);
    if (out->size >= HUGE_SIZE)
        map_remove(&blocks->huge_sizes, address);
    return true;
}

struct live_blocks live_blocks_copy(const struct live_blocks *blocks)
{
    return (struct live_blocks){map_copy(&blocks->by_address), map_copy(&blocks->huge_sizes)};
}

void live_blocks_deinit(struct live_blocks *blocks)
{
    map_deinit(&blocks->by_address);
    map_deinit(&blocks->huge_sizes);
}
