/* How long the calls of one counter took, in all threads. A call's length is the wall time from its
 * entry to its end, with the probes of its callees, in ticks. Each level of a recursion is a call.
 */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { SLOWEST_LIMIT = 100, SLOW_CALL_NAME_SIZE = 16 };

/* Each power of two has 16 buckets, so a bucket's middle is within 3.2% of all that is in it. */
enum { LATENCY_STEP_BITS = 4, LATENCY_STEPS = 1 << LATENCY_STEP_BITS };

/* A bucket has the lengths from its start to just below the next one's. */
static inline uint64_t latency_bucket_start(uint32_t bucket)
{
    const uint32_t row = bucket / LATENCY_STEPS, step = bucket % LATENCY_STEPS;
    return row ? (uint64_t)(LATENCY_STEPS + step) << (row - 1) : step;
}

enum call_ending {
    CALL_RETURNED,
    CALL_LEFT, /* by an exception or a longjmp; it ends at the next probe that shows this */
    CALL_OPEN, /* when its thread or the run ended; its length is that so far */
};

struct long_call {
    uint64_t length;
    uint64_t start_ns; /* on CLOCK_MONOTONIC */
    pid_t pid, tid;
    char thread_name[SLOW_CALL_NAME_SIZE]; /* at the thread's end; may be empty */
    enum call_ending ending;
    VECTOR(uint32_t) callers; /* counters, innermost first */
    bool lacks_callers;       /* some outer ones are missing */
};

/* All zeroes is an empty one. */
struct call_latency {
    VECTOR(uint64_t) buckets; /* calls, from bucket 0 to the last that has any */
    uint64_t count, sum;      /* of the calls in the buckets */
    uint64_t min, max;        /* exact, if `count` is not 0 */
    uint64_t left;            /* how many of them were CALL_LEFT */
    uint64_t open;            /* calls that are not in the buckets, as they have not ended */
    bool is_partial; /* a thread had no room for its calls, so the buckets are left empty */
    VECTOR(struct long_call) slowest; /* longest first; open calls compete too */
};

/* Whether a call of that length would be among the `limit` slowest. */
bool call_latency_would_keep(const struct call_latency *latency, uint64_t length, uint32_t limit);
/* For such a call. It takes over the callers. */
void call_latency_keep(struct call_latency *latency, struct long_call call, uint32_t limit);
/* Empties the histogram for good, as one that lacks calls would mislead. */
void call_latency_spoil(struct call_latency *latency);
void call_latency_deinit(struct call_latency *latency);
