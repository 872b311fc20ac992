/* Finds where one thread stayed under one call for much longer than it usually does. A *dwell* is
 * an unbroken stay under one node of the function tree. */
#pragma once

#include "profile/function_tree.h"
#include "profile/timeline/slices.h"

struct dwell {
    uint64_t from_ns, to_ns;
    uint32_t node;
    const struct timed_event *event; /* its first */
    double sightings;                /* how many times it was seen, or could have been */
    uint32_t before;                 /* the node that the thread was under just before, or 0 */
};

struct dwell_list {
    struct dwell *items;
    size_t count, capacity;
};

/* Gives those of at least `shortest_ns`, none inside another. `slices` are one thread's. */
void dwells_find_unusual(const struct function_tree *tree, const struct slice_list *slices,
                         uint64_t resolution_ns, uint64_t shortest_ns, struct dwell_list *out);
