#include "base/vector.h"

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    const size_t doubled = MAX(*capacity * 2, 8);
    *capacity = MAX(needed, doubled);
    return memory_resize(items, *capacity, item_size);
}
