/* One figure for a histogram, such as its 99th percentile, and how far chance may have moved it. */
#pragma once

#include "profile/latency/histogram.h"

/* So many calls must lie beyond a percentile for it to be known. */
enum { LATENCY_TAIL_CALLS = 10 };

struct latency_statistic {
    enum { STATISTIC_PERCENTILE, STATISTIC_MEAN, STATISTIC_MAX } kind;
    double share; /* of the calls that are no longer; 0.5 for the mean */
};

/* Takes mean, median, max, p50, p99.9, and p999 for the same. False for any other name. */
bool latency_statistic_parse(const char *name, struct latency_statistic *out);
/* In ns. */
double latency_statistic_of(struct latency_statistic statistic, const struct histogram *histogram);
/* The timed calls that it needs. The maximum is one call, however many there are. */
double latency_statistic_least_calls(struct latency_statistic statistic);
/* The calls that were timed, or for an estimate the fewest that can have been. */
double latency_timed_calls(const struct histogram *histogram);

/* How far apart chance could put the figures of two sets of calls, in ns, where `lower` has the
 * smaller one. `deviations` is how many standard deviations count as chance. */
double latency_statistic_noise(struct latency_statistic statistic, const struct histogram *lower,
                               const struct histogram *higher, double deviations);
