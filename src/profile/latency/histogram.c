#include "profile/latency/histogram.h"

#include <math.h>

enum { KEPT_BITS = 8 };

static uint64_t rounded(uint64_t ns)
{
    const int spare_bits = 64 - __builtin_clzll(ns | 1) - KEPT_BITS;
    return spare_bits > 0 ? ((ns >> (spare_bits - 1)) + 1) >> 1 << spare_bits : ns;
}

static size_t first_at_least(const struct histogram *histogram, uint64_t ns)
{
    size_t low = 0;
    for (size_t high = histogram->buckets.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (histogram->buckets.items[middle].ns < ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void histogram_add_calls(struct histogram *histogram, uint64_t ns, uint64_t calls)
{
    calls = MIN(calls, LATENCY_MOST_CALLS - histogram->calls);
    if (!calls)
        return;
    ns = rounded(MIN(ns, LATENCY_LONGEST_NS));
    const size_t at = first_at_least(histogram, ns), count = histogram->buckets.count;
    if (at == count || histogram->buckets.items[at].ns != ns) {
        vector_resize(&histogram->buckets, count + 1);
        struct latency_bucket *const place = histogram->buckets.items + at;
        memmove(place + 1, place, (count - at) * sizeof *place);
        *place = (struct latency_bucket){ns};
    }
    histogram->buckets.items[at].calls += calls;
    histogram->calls += calls;
}

void histogram_spoil(struct histogram *histogram)
{
    histogram_deinit(histogram);
    histogram->is_spoiled = true;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (from->is_spoiled)
        histogram_spoil(into);
    into->is_estimated |= from->is_estimated;
    if (!from->calls || into->is_spoiled)
        return;
    into->min_ns = into->calls ? MIN(into->min_ns, from->min_ns) : from->min_ns;
    into->max_ns = MAX(into->max_ns, from->max_ns);
    into->sum_ns += MIN(from->sum_ns, INT64_MAX - into->sum_ns);
    vector_for_each (bucket, &from->buckets)
        histogram_add_calls(into, bucket->ns, bucket->calls);
}

uint64_t histogram_percentile(const struct histogram *histogram, double share)
{
    /* 0.07 * 100 is a little above 7. */
    const double rank = ceil(share * (double)histogram->calls * (1 - 1e-12));
    if (rank >= (double)histogram->calls)
        return histogram->max_ns;
    if (rank <= 1)
        return histogram->min_ns;
    uint64_t passed = 0;
    vector_for_each (bucket, &histogram->buckets) {
        passed += bucket->calls;
        if ((double)passed >= rank)
            return MIN(MAX(bucket->ns, histogram->min_ns), histogram->max_ns);
    }
    return histogram->max_ns;
}

double histogram_mean(const struct histogram *histogram)
{
    return histogram->calls ? (double)histogram->sum_ns / (double)histogram->calls : 0;
}

void histogram_deinit(struct histogram *histogram)
{
    vector_deinit(&histogram->buckets);
    *histogram = (struct histogram){0};
}
