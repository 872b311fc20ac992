/* Stacks that only a stop can give, and the state in which each was seen.
 *
 * /proc calls a thread "running" whether it has a CPU or waits for one, and a thread that was just
 * woken is still inside its wait. The scheduler's count of runs tells them apart: it stays the same
 * from the request to the stop only if the thread was on a CPU. */
#pragma once

#include "events/threads/run_state.h"

bool stops_are_allowed(const struct sampler *sampler, const struct watch *watch);
/* Whether a stop that was asked for is still on its way. */
bool stops_is_awaited(const struct sampler *sampler, struct watch *watch);

/* Whether its runs are so long that what profkit does around it does not steer them. */
bool stops_is_steady(const struct watch *watch);

/* For a thread that has just been found awake, with its counts in `watch->stop.before`. */
void stops_ask_awake(struct sampler *sampler, struct watch *watch, enum stop_reason reason,
                     uint64_t gap_ns);
/* Deals with the stops that were asked for since the last call, as far as they come at once. */
void stops_collect(struct sampler *sampler);
/* Call it before a thread that has ended is reaped. */
void stops_read_last_counts(struct sampler *sampler, pid_t tid);
/* Asks for a stop of a sleeper at `site`, or anywhere if that is 0. False if none will come. */
bool stops_ask_for_wait(struct sampler *sampler, struct watch *watch, uint64_t site,
                        uint64_t gap_ns);
/* For a thread that holds a lock. False if no stop will come. */
bool stops_ask_holder(struct sampler *sampler, struct watch *watch);
/* The key of a place where a thread may sleep. */
uint64_t stops_site(const struct watch *watch, uint64_t pc, uint64_t sp);
void stops_remember_site(struct sampler *sampler, uint64_t site, uint32_t token, bool is_in_heap);
/* The true stack of a wait whose reading, `token`, may be torn or partial. 0 if none is known. */
uint32_t stops_recall_site(const struct sampler *sampler, uint64_t site, uint32_t token,
                           bool is_in_heap);

/* Fills in the stopper's hooks. */
void stops_hook_into(struct stopper_options *options);
/* Before its ledger is closed. A sleeper that ignored signals keep waking runs too briefly to be
 * seen. If no more time is owed than those restarts explain, it was spent in the wait's call. */
void stops_explain_restarts(struct watch *watch);
