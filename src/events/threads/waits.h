/* The stack of a sleeping thread. /proc gives its stack pointer, and the stack holds still for as
 * long as the thread sleeps, so most waits need no stop. */
#pragma once

#include "events/threads/run_state.h"

struct wait_look {
    struct activity activity;
    uint64_t site; /* 0 if /proc did not say where it is */
    bool needs_stop;
    bool is_in_heap; /* as in `struct capture` */
};

/* Reads the stack. It is right only if the thread has not run by the time that this returns. */
struct wait_look waits_look(struct sampler *sampler, struct watch *watch,
                            const struct proc_syscall *call);
/* Turns a look into a sighting that stands for `gap_ns`, once the caller knows whether the thread
 * held still. False if it takes a stop, which then makes the sighting itself. */
bool waits_conclude(struct sampler *sampler, struct watch *watch, const struct wait_look *look,
                    bool held_still, uint64_t gap_ns, struct sighting *out);
/* With `cpu_only`, one wait is still worth reading: it tells which threads are alike. */
bool waits_are_wanted(const struct sampler *sampler, const struct watch *watch);
