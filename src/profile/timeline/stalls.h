/* Finds the stretches in which a program left its usual rhythm. */
#pragma once

#include "profile/function_tree.h"
#include "profile/timeline/tracks.h"

enum { MOST_STALLS = 100 };

struct stall {
    uint64_t from_ns, to_ns;
    /* Either `waiting` of `busy` threads that are usually busy all waited, or, with both 0, one
     * thread stayed in one function for unusually long. */
    uint32_t waiting, busy;
    const struct timed_event *event; /* one of the waits, or the first in that function */
    uint32_t node;                   /* of the function tree: that wait's stack, or that function */
};

struct stall_list {
    struct stall *items;
    size_t count, capacity;
};

/* The longest come first. `tree` is of the tracks' profile. */
void stalls_find(const struct tracks *tracks, const struct function_tree *tree,
                 struct stall_list *out);
