#include "profile/latency/reshape.h"

#include "profile/columns_and_labels.h"

void latency_line_up(struct profile *sum, struct profile *next)
{
    struct latency *const first = &sum->latency, *const second = &next->latency;
    if (first->is_measured != second->is_measured) {
        profile_warn(sum, "Not every run had --latency, so the sum has no percentiles.");
        latency_deinit(first);
        latency_deinit(second);
    }
    if (!first->slowest_count != !second->slowest_count) {
        profile_warn(sum, "Not every run had --slowest, so the sum has no slowest calls.");
        first->slowest_count = second->slowest_count = 0;
        first->slow_calls.count = second->slow_calls.count = 0;
    }
    const uint64_t delay_ns = (uint64_t)MAX(sum->duration_ns, 0);
    vector_for_each (call, &second->slow_calls)
        call->start_ns = MIN(call->start_ns + delay_ns, LATENCY_LONGEST_NS);
}

/* By name, because reports add namesakes up. */
static uint64_t key_of(const struct profile *profile, uint32_t stack)
{
    return (uintptr_t)profile->functions.items[profile_leaf_function(profile, stack)].name;
}

void latency_drop_split(struct profile *profile,
                        bool (*keep)(const struct profile *from, size_t sample, void *context),
                        void *context)
{
    if (!profile->latency.is_measured)
        return;
    CLEANUP(map_deinit) struct map split = {0}, kept = {0};
    AUTO_FREE bool *is_seen = memory_zeroed(profile->stacks.count, sizeof *is_seen);
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t stack = profile->samples.items[i].stack;
        if (keep(profile, i, context)) {
            map_insert(&kept, key_of(profile, stack));
            continue;
        }
        for (; stack && !is_seen[stack]; stack = profile->stacks.items[stack].caller) {
            is_seen[stack] = true;
            map_insert(&split, key_of(profile, stack));
        }
    }
    struct latency whole = {true, profile->latency.slowest_count};
    bool is_any_missed = false;
    vector_for_each (entry, &profile->latency.entries) {
        if (!map_find(&kept, key_of(profile, entry->stack)))
            continue;
        struct histogram *const histogram = latency_intern(&whole, entry->stack, entry->labels);
        if (map_find(&split, key_of(profile, entry->stack))) {
            histogram_spoil(histogram);
            is_any_missed = true;
        } else {
            histogram_merge(histogram, &entry->histogram);
        }
    }
    vector_for_each (call, &profile->latency.slow_calls)
        if (!map_find(&split, key_of(profile, call->stack)))
            vector_push(&whole.slow_calls, *call);
    latency_deinit(&profile->latency);
    profile->latency = whole;
    if (is_any_missed)
        profile_warn(profile, "A function of which the filter keeps only a part has no "
                              "percentiles or slowest calls.");
}
