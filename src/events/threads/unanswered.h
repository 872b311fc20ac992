/* Without perf, the time of a thread that ends before the stop that it was asked for. It has run no
 * code of its own since: it was in a long system call, or in its exit, where the last thread of a
 * process frees all its memory. Neither belongs to the stacks before. */
#pragma once

#include "events/threads/run_state.h"

/* As a stop is asked for, unless an earlier one is unanswered. */
void unanswered_begin(struct sampler *sampler, struct watch *watch);
/* At each sweep while the stop is awaited. */
void unanswered_watch(struct sampler *sampler, struct watch *watch);
/* Once its last counts are charged. */
void unanswered_sight(struct watch *watch, uint64_t end_ns);
