/* Finds the copies of an allocator's fast paths that link-time optimisation has put in the program,
 * where no probe sees them. Each still calls the allocator's slow path, which nothing else does. */
#pragma once

#include "probe/heap/allocators.h"
#include "probe/survey/code_map.h"

struct inlined_calls {
    const struct image_symbol *first; /* of the functions with such a copy; NULL if there is none */
    size_t function_count;
};

/* Those that allocate, or else those that free. */
struct inlined_calls inlined_calls_find(const struct code_map *map,
                                        const struct allocator_code *code, bool allocating);
