/* The peak is the highest of many estimates, and so tends to be too high: a level heap whose blocks
 * come and go is sampled anew each time that they have all been replaced. */
#pragma once

#include "profile/heap/sites.h"

struct heap_peak_bias {
    bool is_notable;    /* the peak's own margin does not cover it */
    double least_bytes; /* the true peak is below this at most as often as below that margin */
};

struct heap_peak_bias heap_peak_bias(const struct heap_sites *sites);
/* The same, for a caller without sites. */
struct heap_peak_bias heap_peak_bias_of_profile(const struct profile *profile);
