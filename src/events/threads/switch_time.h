/* Counting a thread's ticks from perf's records. sampler.h tells how this fits with looking. */
#pragma once

#include "events/threads/run_state.h"

struct listener {
    struct sampler *sampler;
    bool sees_kernel;
    bool is_oversampled;      /* a sample then counts only if a tick of CPU time has built up */
    uint64_t misses;          /* ticks that got no stack, or only a part of one */
    uint64_t needed_ns;       /* when a look at the right moment was last needed */
    uint64_t samples_lost_ns; /* when the kernel last dropped samples */
    int64_t leftover_ns;      /* time on a CPU, too short for a sample, of threads that ended */
    struct map calls;         /* the token of a sleeper -> 1 + its system call */
};

/* How many more ticks may be missed; below 0 when too many have been. */
int64_t listener_allowance(const struct listener *listener, uint64_t now_ns);

void listening_begin(struct listener *listener, struct watch *watch, enum phase phase,
                     uint64_t time_ns);
void listening_switch(struct listener *listener, struct watch *watch, enum phase phase, size_t cpu,
                      uint64_t time_ns);
void listening_sample(struct listener *listener, struct watch *watch, size_t cpu,
                      const struct snapshot *snapshot);
/* The stack with which the thread is about to leave its CPU. */
void listening_switch_sample(struct listener *listener, struct watch *watch,
                             const struct snapshot *snapshot);
void listening_stopped(struct listener *listener, struct watch *watch, struct sighting sighting);
/* The thread has begun a new program. */
void listening_exec(struct listener *listener, struct watch *watch, uint64_t time_ns);
/* For an active thread. */
void listening_tick(struct listener *listener, struct watch *watch, uint64_t now_ns);
void listening_end(struct listener *listener, struct watch *watch, uint64_t time_ns);
