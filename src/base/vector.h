/* A typed, growable array. All zeroes is an empty one. Growing moves the items, and the macros
 * evaluate `vector` more than once. */
#pragma once

#include "base/memory.h"

#include <string.h>

#define VECTOR(type) \
    struct { \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity; \
    }

NEVER_NULL void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define vector_item_size(vector) sizeof(__typeof__((vector)->items[0]))

#define vector_reserve(vector, needed) \
    ((void)((needed) > (vector)->capacity && \
            ((vector)->items = vector_grow((vector)->items, &(vector)->capacity, needed, \
                                           vector_item_size(vector)))))

#define vector_push(vector, ...) \
    ({ \
        __typeof__((vector)->items[0]) pushed_item = __VA_ARGS__; \
        vector_reserve(vector, (vector)->count + 1); \
        (void)((vector)->items[(vector)->count++] = pushed_item); \
    })

/* Sets the count; new items are zeroed. */
#define vector_resize(vector, new_count) \
    ({ \
        const size_t resized_count = (new_count); \
        vector_reserve(vector, resized_count); \
        if (resized_count > (vector)->count) \
            memset((vector)->items + (vector)->count, 0, \
                   (resized_count - (vector)->count) * vector_item_size(vector)); \
        (void)((vector)->count = resized_count); \
    })

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare) \
    ((vector)->count > 1 \
         ? qsort((vector)->items, (vector)->count, vector_item_size(vector), compare) \
         : (void)0)

/* `item` points at each item in turn. */
#define vector_for_each(item, vector) \
    for (__typeof__((vector)->items + 0) item = (vector)->items; /* NOLINT */ \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_deinit(vector) (free((vector)->items), (void)memset(vector, 0, sizeof *(vector)))

/* A local vector that is freed with its scope: `AUTO_VECTOR(int) numbers = {0};` */
#define AUTO_VECTOR(type) AUTO_FREE VECTOR(type)
