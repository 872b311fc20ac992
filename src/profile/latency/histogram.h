/* How long some calls took. Lengths are elapsed time with callees, in ns. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

/* About 36 years. No call is longer or starts later, so sums of two cannot overflow. */
#define LATENCY_LONGEST_NS (UINT64_C(1) << 60)
/* No histogram holds more calls. */
#define LATENCY_MOST_CALLS (UINT64_C(1) << 62)
/* A call's length differs from its bucket's by at most this share. */
#define LATENCY_PRECISION 0.04

/* A bucket is a point and not a range, because the probes' own buckets are in ticks, whose length
 * differs between machines. To draw a histogram, gather them into bins several times as wide as
 * LATENCY_PRECISION. */
struct latency_bucket {
    uint64_t ns, calls;
};

/* All zeroes is an empty one. */
struct histogram {
    VECTOR(struct latency_bucket) buckets; /* rising, and none is empty */
    uint64_t calls;                        /* of all buckets */
    uint64_t min_ns, max_ns;               /* exact, unless `is_estimated` */
    uint64_t sum_ns;                       /* in a recursion, each level counts */
    bool is_estimated; /* only a random part of the calls was timed: show no minimum or maximum */
    bool is_spoiled;   /* it would lack some calls, so it is empty, and so is any sum with it */
};

/* Rounds `ns` by at most 0.4%, which bounds the number of buckets. Changes only the buckets and
 * `calls`. */
void histogram_add_calls(struct histogram *histogram, uint64_t ns, uint64_t calls);
void histogram_spoil(struct histogram *histogram);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The length that this share of the calls, from 0 to 1, did not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double share);
double histogram_mean(const struct histogram *histogram);
void histogram_deinit(struct histogram *histogram);
