/* How the unwinder sees the target's memory. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The part of the target's memory that is at hand. */
struct unwind_memory {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    /* Moves the window over `address`, if that can be read. NULL for a fixed copy. */
    void (*move)(struct unwind_memory *memory, uint64_t address);
    /* Set by `unwind`: the addresses of the lowest word that it read and of the highest. */
    uint64_t lowest_read, highest_read;
};

static inline bool unwind_memory_holds(const struct unwind_memory *memory, uint64_t address)
{
    return memory->size >= sizeof address &&
           address - memory->address <= memory->size - sizeof address;
}

/* Of an address that it holds. */
static inline uint64_t unwind_memory_word(struct unwind_memory *memory, uint64_t address)
{
    uint64_t word = 0;
    memory->lowest_read = MIN(memory->lowest_read, address);
    memory->highest_read = MAX(memory->highest_read, address);
    memcpy(&word, memory->bytes + (address - memory->address), sizeof word);
    return word;
}

static inline bool unwind_memory_read(struct unwind_memory *memory, uint64_t address, uint64_t *out)
{
    if (__builtin_expect(!unwind_memory_holds(memory, address), 0)) {
        if (memory->move)
            memory->move(memory, address);
        if (!unwind_memory_holds(memory, address))
            return false;
    }
    *out = unwind_memory_word(memory, address);
    return true;
}
