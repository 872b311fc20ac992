/* Chooses which awake threads a sweep stops, so that their stacks are a fair sample.
 * docs/sampling.md gives the three ways, and the bias that each avoids. */
#pragma once

#include "events/threads/run_state.h"

/* Each sighting stands for `gap_ns`. Any thread may end meanwhile. */
void search_awake(struct sampler *sampler, const struct pid_list *tids, uint64_t gap_ns);
