/* Finds which of many address ranges holds an address. Ranges may nest or overlap; the one with the
 * highest value wins. All zeroes is an empty index. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct indexed_range {
    uint64_t start, end; /* `end` is exclusive */
    uint32_t value;
    uint32_t earlier; /* 1 + the index of the next range to try, or 0 */
};

struct range_index {
    VECTOR(struct indexed_range) ranges;
};

/* An empty range is left out. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);
/* Call it after the last addition and before the first search. */
void range_index_seal(struct range_index *index);
/* NULL if no range holds `address`. */
const struct indexed_range *range_index_find(const struct range_index *index, uint64_t address);
void range_index_deinit(struct range_index *index);

/* These two work on any records that begin with a uint64_t address. The sort is stable and takes
 * linear time. The search counts the sorted records at or below `address`. */
void address_sort(void *records, size_t count, size_t size);
size_t address_rank(const void *records, size_t count, size_t size, uint64_t address);

#define vector_sort_by_address(vector) \
    address_sort((vector)->items, (vector)->count, vector_item_size(vector))
#define vector_address_rank(vector, address) \
    address_rank((vector)->items, (vector)->count, vector_item_size(vector), address)
