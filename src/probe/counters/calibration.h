/* The rate of the probes' clock, and their own cost, measured by running them in profkit. */
#pragma once

#include "base/error.h"
#include "probe/runtime/runtime.h"

#include <stdbool.h>
#include <stdint.h>

/* The probes' clock and CLOCK_MONOTONIC at one moment. */
struct clock_reading {
    uint64_t ticks, ns;
};

struct calibration {
    double ticks_per_ns;
    double enter_cost, leave_cost; /* the ticks that a probe adds to the gap which it ends */
    double skip_cost;              /* of both, for a call that a light run does not time */
    double gauge;                  /* its reading at that speed: see runtime/gauge.h */
    struct clock_reading origin;
};

/* Takes about two milliseconds. */
MUST_USE struct error *calibration_measure(const struct runtime_routines *routines,
                                           struct calibration *out);
struct clock_reading calibration_read_clocks(void);
/* The CLOCK_MONOTONIC of a tick between the calibration and `later`. */
uint64_t calibration_time_of(const struct calibration *calibration, struct clock_reading later,
                             uint64_t ticks);
/* False if the kernel has found that the clock drifts, or differs between CPUs. */
bool calibration_is_clock_steady(void);
