#include "profile/latency/by_function.h"

static struct function_latency *of_stack(const struct function_latencies *latencies,
                                         const struct function_tree *tree, uint32_t stack)
{
    return &latencies->items[tree->nodes.items[tree->node_of_stack[stack]].function];
}

void function_latencies_init(struct function_latencies *latencies, const struct function_tree *tree,
                             const struct profile *profile)
{
    *latencies = (struct function_latencies){0};
    vector_resize(latencies, tree->functions.count);
    vector_for_each (entry, &profile->latency.entries)
        histogram_merge(&of_stack(latencies, tree, entry->stack)->histogram, &entry->histogram);
    vector_for_each (call, &profile->latency.slow_calls) {
        struct function_latency *const latency = of_stack(latencies, tree, call->stack);
        vector_push(&latency->slowest, *call);
    }
    vector_for_each (latency, latencies)
        function_latency_settle(latency, profile->latency.slowest_count);
}

void function_latencies_deinit(struct function_latencies *latencies)
{
    vector_for_each (latency, latencies)
        function_latency_deinit(latency);
    vector_deinit(latencies);
}

void function_latency_settle(struct function_latency *latency, size_t most)
{
    vector_sort(&latency->slowest, slow_call_compare);
    /* The longest of the calls that happen to be known need not be the slowest. */
    if (latency->histogram.is_estimated || latency->histogram.is_spoiled)
        most = 0;
    latency->slowest.count = MIN(latency->slowest.count, most);
}

void function_latency_deinit(struct function_latency *latency)
{
    histogram_deinit(&latency->histogram);
    vector_deinit(&latency->slowest);
}
