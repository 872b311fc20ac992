/* Many small allocations that never move and are freed together. All zeroes is an empty arena. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left; /* bytes from `next` to the end of its block */
};

/* Zeroed, and aligned to 8 bytes. */
NEVER_NULL void *arena_allocate(struct arena *arena, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* Copies `length` bytes and ends them with a NUL. */
NEVER_NULL char *arena_string(struct arena *arena, const char *text, size_t length);
void arena_deinit(struct arena *arena);
