/* Compares functions by how long their calls take, as by their 99th percentiles.
 *
 * A side's value is the mean of its runs' own figures. The noise is the largest of three: the
 * chance in which calls were seen, how much the runs differ (Welch's t), and the width of the
 * histograms' buckets. A function that only one side calls has nothing to be compared with. */
#pragma once

#include "profile/diff/compare.h"

/* Makes these the judged changes of `comparison`, which was made from the same inputs' elapsed
 * times. `focus` and `ignore`, which may be NULL, are valid patterns for the functions' names. */
void comparison_add_latency(struct comparison *comparison, const struct compare_input *inputs,
                            size_t count, struct latency_statistic statistic, const char *focus,
                            const char *ignore);
