/* Spares the sweeps the threads that have slept for long, where there is no perf to say when one
 * wakes. */
#pragma once

#include "events/threads/run_state.h"

/* A process's CPU clock is the sum of its threads' times, so while that sum
 * holds, none of the dormant ones has run. */
struct dormancy {
    uint64_t unexplained_ns; /* the clock less the threads' times: that of the threads that ended */
    uint64_t confirmed_ns;   /* the dormant threads are known to have slept until here */
    uint64_t no_check_until_ns;
    size_t dormant;
    uint64_t dormant_running_ns;
};

/* Makes the thread inactive if it has slept for long enough, and says whether it has. */
bool dormancy_begin(struct dormancy *dormancy, struct sampler *sampler, struct watch *watch,
                    uint64_t now_ns);
void dormancy_end(struct dormancy *dormancy, struct sampler *sampler, struct watch *watch);
/* Makes those of the process's threads active again that have run. */
void dormancy_check(struct dormancy *dormancy, struct sampler *sampler, struct process *process,
                    uint64_t now_ns);
