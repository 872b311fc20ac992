#include "base/arena.h"

#include <string.h>

enum { FIRST_BLOCK_SIZE = 1024, LARGEST_BLOCK_SIZE = 64 * 1024, ALIGNMENT = 8 };

struct arena_block {
    struct arena_block *previous;
    size_t size;
    char bytes[];
};

static void arena_add_block(struct arena *arena, size_t needed)
{
    const size_t usual =
        arena->blocks ? MIN(arena->blocks->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
    const size_t size = MAX(usual, needed);
    struct arena_block *const block = memory_zeroed(1, sizeof *block + size);
    block->previous = arena->blocks;
    block->size = size;
    *arena = (struct arena){block, block->bytes, size};
}

void *arena_allocate(struct arena *arena, size_t size)
{
    const size_t rounded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->blocks || rounded > arena->left)
        arena_add_block(arena, rounded);
    void *const result = arena->next;
    arena->next += rounded;
    arena->left -= rounded;
    return result;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *const copy = arena_allocate(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
    char *const copy = arena_allocate(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *const block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}
