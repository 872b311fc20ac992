#include "arch/x86_64/emulate/shadow_memory.h"

#include "base/memory.h"

#include <string.h>

void shadow_memory_reset(struct shadow_memory *memory, const struct memory_source *source)
{
    memory->source = *source;
    memory->count = 0;
}

static void fetch(const struct memory_source *source, uint64_t start, struct shadow_block *block)
{
    const uint64_t from = MAX(start, source->stack_address);
    const uint64_t to = MIN(start + SHADOW_BLOCK_SIZE, source->stack_address + source->stack_size);
    const size_t copied = from < to ? to - from : 0;
    const bool was_read =
        copied < SHADOW_BLOCK_SIZE &&
        source->read(source->context, start, block->bytes, SHADOW_BLOCK_SIZE) == SHADOW_BLOCK_SIZE;
    block->is_mapped = was_read || copied;
    memset(block->known, was_read ? UINT8_MAX : 0, SHADOW_BLOCK_SIZE);
    if (copied) {
        memcpy(block->bytes + (from - start), source->stack + (from - source->stack_address),
               copied);
        memset(block->known + (from - start), UINT8_MAX, copied);
    }
}

static struct shadow_block *block_at(struct shadow_memory *memory, uint64_t address)
{
    const uint64_t start = address - address % SHADOW_BLOCK_SIZE;
    for (size_t i = 0; i < memory->count; i++)
        if (memory->addresses[i] == start)
            return &memory->blocks[i];
    if (memory->count == SHADOW_BLOCK_COUNT)
        return NULL;
    memory->addresses[memory->count] = start;
    fetch(&memory->source, start, &memory->blocks[memory->count]);
    return &memory->blocks[memory->count++];
}

struct bits shadow_memory_load(struct shadow_memory *memory, uint64_t address, unsigned size)
{
    struct bits result = BITS_UNKNOWN;
    const struct shadow_block *block = NULL;
    for (unsigned i = 0; i < size; i++) {
        const size_t at = (address + i) % SHADOW_BLOCK_SIZE;
        if ((!i || !at) && !(block = block_at(memory, address + i)))
            break;
        result.value |= (uint64_t)(block->bytes[at] & block->known[at]) << (8 * i);
        result.known |= (uint64_t)block->known[at] << (8 * i);
    }
    return result;
}

void shadow_memory_store(struct shadow_memory *memory, uint64_t address, size_t size,
                         struct bits value)
{
    struct shadow_block *block = NULL;
    for (size_t i = 0; i < size; i++, value.value >>= 8, value.known >>= 8) {
        const size_t at = (address + i) % SHADOW_BLOCK_SIZE;
        if (!i || !at)
            block = block_at(memory, address + i);
        if (block) {
            block->bytes[at] = (uint8_t)value.value;
            block->known[at] = (uint8_t)value.known;
        }
    }
}

bool shadow_memory_is_mapped(struct shadow_memory *memory, uint64_t address)
{
    const struct shadow_block *const block = block_at(memory, address);
    uint8_t byte = 0;
    return block ? block->is_mapped
                 : memory->source.read(memory->source.context, address, &byte, 1) == 1;
}
