/* Finds the functions of allocators in an image, by their names. */
#pragma once

#include "base/vector.h"
#include "image/image.h"
#include "probe/runtime/heap.h"

struct allocator_function {
    const char *name; /* it lives as long as the image's symbols */
    uint64_t address;
    union heap_function how; /* without its `allocator` */
    const char *allocator;   /* "glibc" and so on; NULL for an unknown one, and for mmap and kin */
    bool is_essential;       /* without it, the allocator's figures would be wrong */
};

struct allocator_code {
    VECTOR(struct allocator_function) functions; /* one for each address */
    VECTOR(struct heap_range) own;               /* code that maps memory for an allocator */
    bool is_linked_in; /* jemalloc or its like shares the image with other code */
};

/* Empty unless the image has an allocator. */
void allocators_find(struct image *image, struct allocator_code *out);
void allocator_code_deinit(struct allocator_code *code);

static inline bool allocator_function_only_releases(const struct allocator_function *function)
{
    const enum heap_role role = function->how.role;
    return role == HEAP_FREES || role == HEAP_DISCARDS || role == HEAP_UNMAPS;
}

static inline bool allocator_function_maps(const struct allocator_function *function)
{
    const enum heap_role role = function->how.role;
    return role == HEAP_MAPS || role == HEAP_REMAPS || role == HEAP_UNMAPS;
}
