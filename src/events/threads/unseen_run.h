/* Places a stack that comes late in a long run.
 *
 * Without perf, a thread that runs briefly is sampled only when profkit takes its CPU, which may
 * fail for many sweeps on end. If it then turns out not to have slept since the first of them, the
 * stack stands for that run, and not for the time before its last sleep. No share changes. */
#pragma once

#include "events/threads/run_state.h"

/* After each sweep, for a thread that may be awake. */
void unseen_run_note(struct sampler *sampler, struct watch *watch, uint64_t gap_ns);
/* While it is stopped for a sample: since when it has run without one, or 0. */
uint64_t unseen_run_end(struct sampler *sampler, struct watch *watch);
