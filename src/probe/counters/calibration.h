/* The rate of the probes' clock, and their own cost, measured by running them in profkit. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct calibration {
    double ticks_per_ns;
    int64_t enter_cost, leave_cost; /* the ticks that a probe adds to the gap which it ends */
};

/* Takes about two milliseconds. */
MUST_USE struct error *calibration_measure(struct calibration *out);
/* False if the kernel has found that the clock drifts, or differs between CPUs. */
bool calibration_is_clock_steady(void);
