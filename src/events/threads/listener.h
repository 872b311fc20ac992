/* What the perf source knows of all threads together. */
#pragma once

#include "events/threads/run_state.h"

#define CATCHING_UP_NS (100 * NS_PER_MS)
#define LONGEST_STOP_COST_NS (50 * NS_PER_US)

struct listener {
    struct sampler *sampler;
    bool sees_kernel;
    uint64_t period_ns;       /* of the timer */
    unsigned timer_weight;    /* as `throttle_timer_weight` */
    uint64_t samples_lost_ns; /* when the kernel last dropped samples */
    uint64_t blind_ns; /* the end of the last time without samples that was too long to bridge */
    uint64_t burst_samples; /* taken while the timer was rationed */
    uint64_t swept_ns;      /* when profkit woke for the last sweep */
    uint64_t stop_cost_ns;  /* what a thread runs in the kernel on its way into a stop, or out */
    uint64_t on_cpu_ns;     /* of all threads */
    uint64_t timed_ns, sampled_ns; /* of that, lately: with the timer on, and in its samples */
    int64_t unweighed_ns;          /* of that, what the timed parts do not stand for yet */
    /* The sum of their `unsampled_ns`. Siblings pass their timers around, and a brief thread misses
     * less than a sample, so only this shows a kernel that each thread enters a little. */
    int64_t unsampled_ns;
    int64_t in_kernel_ns;   /* the sum of theirs */
    uint64_t looked_for_ns; /* brief waits that only a look can explain; it fades */
    /* The latest sample whose frames were in the heap: its time, and its process's instance. */
    uint64_t in_heap_ns, in_heap_instance;
    bool needs_stops; /* for running time */
    bool is_watchful; /* the next tick is worth waking for */
    struct map calls; /* the token of a sleeper -> 1 + its system call */
};

static inline uint64_t interval_of(const struct listener *listener)
{
    return listener->sampler->options->interval_ns;
}

static inline bool was_blind(const struct listener *listener, uint64_t time_ns)
{
    return listener->blind_ns && time_ns <= listener->blind_ns;
}

/* The running time that `timed_ns` with the timer on stands for. On a crowded machine a rationed
 * timer does not get its planned part of a target's time, so the weight makes up the difference. */
static inline int64_t weighed(const struct listener *listener, int64_t timed_ns)
{
    /* A sample may still come as the timer is turned off. */
    if (listener->timer_weight <= 1)
        return timed_ns;
    const double planned = listener->timer_weight;
    const double weight = planned + (double)listener->unweighed_ns / (double)CATCHING_UP_NS;
    return (int64_t)((double)timed_ns * fmin(fmax(weight, planned / 2), planned * 2));
}
