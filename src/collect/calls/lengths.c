#include "collect/calls/lengths.h"

#include "base/clock.h"
#include "profile/keys.h"

#include <math.h>

static uint64_t in_ns(const struct length_writer *writer, double ticks, uint64_t most)
{
    return (uint64_t)fmin(round(ticks / writer->result->tree.ticks_per_ns), (double)most);
}

static void add_histogram(const struct length_writer *writer, const struct call_record *record,
                          struct histogram *into)
{
    const struct call_latency *const latency = &record->latency;
    const uint64_t max_ns = in_ns(writer, (double)latency->max, LATENCY_LONGEST_NS);
    CLEANUP(histogram_deinit)
    struct histogram histogram = {.min_ns = in_ns(writer, (double)latency->min, max_ns),
                                  .max_ns = max_ns,
                                  .sum_ns = in_ns(writer, (double)latency->sum, INT64_MAX / 2),
                                  .is_estimated = record->estimated != 0,
                                  .is_spoiled = latency->is_partial};
    for (uint32_t i = 0; i < latency->buckets.count; i++) {
        const double middle =
            ((double)latency_bucket_start(i) + (double)latency_bucket_start(i + 1) - 1) / 2;
        histogram_add_calls(&histogram, in_ns(writer, middle, max_ns), latency->buckets.items[i]);
    }
    histogram_merge(into, &histogram);
}

static uint32_t stack_of_callers(const struct length_writer *writer, const struct long_call *call)
{
    struct profile *const profile = writer->profile;
    uint32_t stack = 0;
    if (call->lacks_callers)
        stack = profile_intern_stack(profile, 0, profile_intern_marker(profile, MARKER_TRUNCATED));
    for (size_t i = call->callers.count; i--;)
        stack = profile_intern_stack(profile, stack,
                                     writer->locate(writer->context, call->callers.items[i]));
    return stack;
}

static uint32_t with_thread(struct profile *profile, uint32_t labels, const struct long_call *call)
{
    AUTO_VECTOR(struct profile_label) all = {0};
    vector_for_each (label, &profile->label_sets.items[labels])
        vector_push(&all, *label);
    vector_push(&all, {LABEL_PID, NULL, call->pid});
    vector_push(&all, {LABEL_TID, NULL, call->tid});
    vector_push(&all, {LABEL_THREAD, call->thread_name});
    return profile_intern_labels(profile, all.items, all.count);
}

void lengths_add(const struct length_writer *writer, uint32_t counter, uint32_t labels)
{
    struct profile *const profile = writer->profile;
    const struct call_record *const record = &writer->result->tree.records.items[counter];
    const uint32_t location = writer->locate(writer->context, counter);
    add_histogram(
        writer, record,
        latency_intern(&profile->latency, profile_intern_stack(profile, 0, location), labels));
    if (record->estimated)
        return;
    vector_for_each (call, &record->latency.slowest)
        vector_push(
            &profile->latency.slow_calls,
            {profile_intern_stack(profile, stack_of_callers(writer, call), location),
             with_thread(profile, labels, call),
             MIN(time_between(writer->result->started_ns, call->start_ns), LATENCY_LONGEST_NS),
             in_ns(writer, (double)call->length, LATENCY_LONGEST_NS), call->ending == CALL_OPEN,
             call->ending == CALL_LEFT});
}
