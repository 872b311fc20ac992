/* Heap profilers, such as Go's and profkit's, take one allocation for about every so many bytes, at
 * random, and scale it up. The file has only the scaled values, but the size of the blocks gives
 * the chance that each had, and so the number of samples and their noise. */
#pragma once

#include "profile/profile.h"

#include <math.h>

struct heap_sampling {
    const struct profile *profile;
    size_t column;
    bool counts_bytes; /* else objects */
    bool is_own;       /* `profkit heap` wrote it, and its labels tell how it was sampled */
    bool has_sizes;
    size_t bytes_column, objects_column; /* their ratio is the size of the blocks */
};

/* False unless `column` is of a heap that was sampled, or of one of profkit's own. */
bool heap_sampling_init(struct heap_sampling *out, const struct profile *profile, size_t column);

struct heap_estimate {
    double sample_count;
    double variance; /* of the value */
};

struct heap_estimate heap_sampling_estimate(const struct heap_sampling *sampling, size_t sample);
/* Whether every block or mapping was counted. */
bool heap_sampling_is_exact(const struct heap_sampling *sampling);

/* The truth is within so much of the estimate 19 times out of 20. */
static inline double heap_margin(double variance)
{
    return 1.96 * sqrt(variance);
}
