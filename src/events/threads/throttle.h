/* Keeps perf's cost down when the target switches threads very often. A sample at each switch is
 * given up first. The timer costs too, since the kernel stops and starts it at each switch, which
 * in a virtual machine takes microseconds; so in a flood it runs for only a part of the time. */
#pragma once

#include "events/threads/perf_set.h"

/* All zeroes but `window_start_ns` is a start, with everything on. */
struct throttle {
    uint64_t window_start_ns, switches; /* the caller counts those off a CPU */
    bool switch_samples_are_off;
    bool timer_is_rationed, timer_is_off;
    uint64_t timer_changed_ns, timer_change_ns; /* the last change, and the next */
};

/* Call it just after the rings have been read. */
void throttle_adjust(struct throttle *throttle, struct perf_set *set, bool may_ration_timer,
                     uint64_t now_ns);
/* How much time on a CPU the same time under the timer stands for: 0 while the timer is off. */
unsigned throttle_timer_weight(const struct throttle *throttle);
