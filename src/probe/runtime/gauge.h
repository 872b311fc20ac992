/* A probe's cost follows the processor's frequency and the load on the core's other thread. So each
 * thread now and then times the `gauge`, a loop of mock probes that change nothing, and scales the
 * costs that were measured beside the same loop before the run. */
#pragma once

#include <stdint.h>

enum {
    GAUGE_PROBES = 48,
    CALLS_PER_GAUGE = 8192,
    FINE_BITS = 12, /* of the fraction, in a number of fine units */
};

/* The ticks that so many mock probes take. */
__attribute__((visibility("hidden"))) uint64_t runtime_gauge(uint64_t probes);
