/* Runs the heap probes for every block, and tells a history of what they see. */
#pragma once

#include "collect/dprof/block_history.h"
#include "probe/heap/heap_probes.h"
#include "profile/profile.h"

/* The empty profile `sites` gets a sample for each stack of the history, with names. Naming
 * takes time, so `*ended_ns` is set before it, for other threads to see. `out` is always filled. */
MUST_USE struct error *block_feed_run(const struct probe_options *options,
                                      struct block_history *history, struct profile *sites,
                                      _Atomic uint64_t *ended_ns, struct heap_probe_result *out);
