#include "profile/latency/latency.h"

struct histogram *latency_intern(struct latency *latency, uint32_t stack, uint32_t labels)
{
    struct map_entry *const known = map_insert(&latency->index, map_pair(stack, labels));
    if (!known->value) {
        vector_push(&latency->entries, {stack, labels});
        known->value = latency->entries.count;
    }
    return &latency->entries.items[known->value - 1].histogram;
}

int slow_call_compare(const void *left, const void *right)
{
    const struct slow_call *const a = left, *const b = right;
    return COMPARE(b->length_ns, a->length_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

void latency_deinit(struct latency *latency)
{
    vector_for_each (entry, &latency->entries)
        histogram_deinit(&entry->histogram);
    vector_deinit(&latency->entries);
    vector_deinit(&latency->slow_calls);
    map_deinit(&latency->index);
    *latency = (struct latency){0};
}
