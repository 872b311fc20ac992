/* A profile's latency by the functions of a function tree, so with namesakes and bindings added
 * up. */
#pragma once

#include "profile/function_tree.h"

struct function_latency {
    struct histogram histogram;       /* without calls if the function has none */
    VECTOR(struct slow_call) slowest; /* the longest first; at most the profile's `slowest_count` */
};

struct function_latencies {
    struct function_latency *items; /* one for each function that the tree has at the time */
    size_t count, capacity;
};

/* `profile` was the last to join `tree`. */
void function_latencies_init(struct function_latencies *latencies, const struct function_tree *tree,
                             const struct profile *profile);
void function_latencies_deinit(struct function_latencies *latencies);

#define AUTO_FUNCTION_LATENCIES CLEANUP(function_latencies_deinit) struct function_latencies

/* Keeps the `most` longest calls, in order. */
void function_latency_settle(struct function_latency *latency, size_t most);
void function_latency_deinit(struct function_latency *latency);
