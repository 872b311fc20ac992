/* The anonymous mappings that one process has made itself. Unlike a block, any part can go. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

/* What is left of one call of mmap, or one of several such parts. */
struct live_mapping {
    uint64_t start, end;
    uint32_t site;
};

/* Falling and without overlap, since the kernel gives out falling addresses. All zeroes is empty.
 */
struct live_mappings {
    struct live_mapping *items;
    size_t count, capacity;
};

/* `gone` is a whole mapping, or the part that has been cut out of one. A handler may be NULL. */
typedef void unmapping_handler(void *context, struct live_mapping gone);

/* It takes the place of whatever was there. */
void live_mappings_put(struct live_mappings *mappings, struct live_mapping mapping,
                       unmapping_handler *handler, void *context);
/* Returns whether there was anything in that range. */
bool live_mappings_remove(struct live_mappings *mappings, uint64_t start, uint64_t end,
                          unmapping_handler *handler, void *context);
/* NULL if `address` is in none. */
const struct live_mapping *live_mappings_find(const struct live_mappings *mappings,
                                              uint64_t address);
