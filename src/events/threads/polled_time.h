/* A thread's time without perf. `schedstat` gives its running and waiting times, and the rest of
 * its life was sleep or a stop. The counts lag while it is awake, so that rest is worked out only
 * when it is found asleep or stopped. */
#pragma once

#include "events/threads/run_state.h"

void polled_begin(struct sampler *sampler, struct watch *watch, bool is_new);
/* Charges the thread's time, and takes its stack if it sleeps. False if it has gone. */
bool polled_visit(struct sampler *sampler, struct watch *watch, uint64_t gap_ns);
/* The thread is known to have stayed in its last wait until then. */
void polled_confirm_wait(struct watch *watch, uint64_t time_ns);

/* As `struct source_backend` describes them. */
void polled_read(struct sampler *sampler, struct watch *watch, struct proc_schedule schedule);
const struct activity *polled_wait(const struct watch *watch);
void polled_stopped(struct sampler *sampler, struct watch *watch,
                    const struct stop_finding *finding);
void polled_released(struct sampler *sampler, struct watch *watch, uint64_t since_ns);
void polled_settle(struct sampler *sampler, struct watch *watch, uint64_t now_ns);
void polled_close(struct sampler *sampler, struct watch *watch);
uint64_t polled_end(struct sampler *sampler, struct watch *watch);
/* Between sweeps: finds where its wait ends in the timeline. No amount changes, since the wait's
 * weight has allowed for that time. */
bool polled_is_still_waiting(struct sampler *sampler, struct watch *watch);
