/* The target's memory as an emulation sees it: fetched on demand, with the sample's copy of the
 * stack on top, and with the emulation's own stores, which never reach the target. */
#pragma once

#include "arch/interface/code_source.h"
#include "arch/x86_64/emulate/bits.h"

#include <stddef.h>

struct memory_source {
    memory_reader *read;
    void *context;
    uint64_t stack_address;
    const uint8_t *stack;
    size_t stack_size;
};

enum { SHADOW_BLOCK_SIZE = 1024, SHADOW_BLOCK_COUNT = 96 };

struct shadow_block {
    bool is_mapped;
    uint8_t bytes[SHADOW_BLOCK_SIZE];
    uint8_t known[SHADOW_BLOCK_SIZE]; /* a mask for each byte */
};

struct shadow_memory {
    struct memory_source source;
    size_t count; /* once all blocks are in use, other memory is unknown */
    uint64_t addresses[SHADOW_BLOCK_COUNT];
    struct shadow_block blocks[SHADOW_BLOCK_COUNT];
};

/* Forgets all that was fetched and stored. */
void shadow_memory_reset(struct shadow_memory *memory, const struct memory_source *source);
/* `size` is at most 8. The bits above it are unknown. */
struct bits shadow_memory_load(struct shadow_memory *memory, uint64_t address, unsigned size);
/* Bytes past the eighth become unknown. */
void shadow_memory_store(struct shadow_memory *memory, uint64_t address, size_t size,
                         struct bits value);
bool shadow_memory_is_mapped(struct shadow_memory *memory, uint64_t address);
