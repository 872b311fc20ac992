/* Heap profilers such as Go's take one allocation for about every `period` bytes, at random, and
 * scale it up. The file has only the scaled values, but the size of the blocks gives the chance
 * that each had, and so the number of samples and their noise. */
#pragma once

#include "profile/profile.h"

struct heap_sampling {
    const struct profile *profile;
    size_t column;
    bool counts_bytes; /* else objects */
    bool has_partner;
    size_t partner; /* the column with the other of the two */
};

/* False unless `column` is of a heap that was sampled. */
bool heap_sampling_init(struct heap_sampling *out, const struct profile *profile, size_t column);

struct heap_estimate {
    double sample_count;
    double variance; /* of the value */
};

struct heap_estimate heap_sampling_estimate(const struct heap_sampling *sampling, size_t sample);
