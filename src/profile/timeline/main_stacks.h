/* Sums up many stacks in a few: the innermost calls that each hold a good part of the time.
 * html/page/blame.js does the same. */
#pragma once

#include "profile/function_tree.h"
#include "profile/timeline/tracks.h"

struct stack_time {
    uint32_t node, labels;
    double time_ns;
};

struct stack_times {
    struct stack_time *items;
    size_t count, capacity;
};

struct main_stack {
    uint32_t node; /* 0 for the rest */
    double time_ns;
    uint32_t labels; /* those with the most of its time */
    double labels_ns;
    uint32_t thread_count;
};

struct main_stacks {
    struct main_stack *items;
    size_t count, capacity;
};

/* The call by which the program entered the C library or the kernel, if `node` is in those. */
uint32_t main_stacks_entry(const struct function_tree *tree, uint32_t node);
/* Whether the node and all its callers only start a program or a thread. */
bool main_stacks_is_start(const struct function_tree *tree, uint32_t node);
/* Heaviest first, with the rest last. It reorders `times`. */
void main_stacks_find(const struct tracks *tracks, const struct function_tree *tree,
                      struct stack_times *times, struct main_stacks *out);
