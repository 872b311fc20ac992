/* Finding out where a thread is now: through /proc if it sleeps, by a stop if it runs. */
#pragma once

#include "events/threads/run_state.h"

enum look_result {
    LOOK_ASLEEP,
    LOOK_AWAKE,
    LOOK_STOPPING, /* it sleeps, but only the stop that is now on its way can show where */
    LOOK_DENIED,
    LOOK_GONE,
};

bool look_read_schedule(struct sampler *sampler, struct watch *watch, struct proc_schedule *out);
/* The system call alone, in `out->syscall` and `out->futex`. */
enum look_result look_at_call(struct sampler *sampler, struct watch *watch, struct sighting *out);
/* The stack too. It is right only if the thread has not run by the time that this returns. */
enum look_result look_at_sleeper(struct sampler *sampler, struct watch *watch,
                                 struct sighting *out);
struct sighting look_at_stopped(struct sampler *sampler, struct watch *watch,
                                const struct stopped_thread *stopped);
void look_close_files(struct sampler *sampler, struct watch *watch);

/* Counting a thread's ticks by looking at each. */
void looking_begin(struct sampler *sampler, struct watch *watch, uint64_t now_ns);
/* Returns false if the thread has gone. */
bool looking_tick(struct sampler *sampler, struct watch *watch, uint64_t now_ns);
void looking_stopped(struct sampler *sampler, struct watch *watch, struct sighting sighting);
void looking_end(struct sampler *sampler, struct watch *watch, uint64_t now_ns);
