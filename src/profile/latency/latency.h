/* The lengths of probed calls: a histogram for each function, and its slowest calls one by one. */
#pragma once

#include "base/map.h"
#include "profile/latency/histogram.h"

enum { LATENCY_MOST_SLOWEST = 1000 };

/* A function's calls from all its callers; for perfcnt, those through one binding. */
struct latency_entry {
    uint32_t stack;  /* the function alone */
    uint32_t labels; /* LABEL_FROM and LABEL_TO, or none */
    struct histogram histogram;
};

struct slow_call {
    uint32_t stack;    /* the function, below its probed callers */
    uint32_t labels;   /* those of its entry, and LABEL_PID, LABEL_TID and LABEL_THREAD */
    uint64_t start_ns; /* from the run's start */
    uint64_t length_ns;
    bool is_unfinished; /* it had not returned when its thread or the run ended */
    bool is_left;       /* by an exception or a longjmp */
};

/* All zeroes is none. */
struct latency {
    bool is_measured;
    uint32_t slowest_count; /* so many of each function's longest calls are known; may be 0 */
    VECTOR(struct latency_entry) entries;
    VECTOR(struct slow_call) slow_calls; /* in no set order */
    struct map index;                    /* (stack, labels) -> 1 + an index of `entries` */
};

/* Empty at first. The pointer is valid until the next call. */
struct histogram *latency_intern(struct latency *latency, uint32_t stack, uint32_t labels);
/* For sorting: the longest first, then the earliest. */
int slow_call_compare(const void *left, const void *right);
void latency_deinit(struct latency *latency);
