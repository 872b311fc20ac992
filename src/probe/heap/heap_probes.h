/* Runs a program, or follows one that runs, with probes in its allocators. docs/probes.md tells
 * how they work. */
#pragma once

#include "probe/engine/client.h"
#include "probe/heap/heap_events.h"

#define HEAP_LARGEST_EVERY (UINT64_C(1) << 40)

struct heap_probe_options {
    struct probe_options probes; /* with no measures, routines or watchers */
    uint64_t every;              /* bytes between samples, from 1 to HEAP_LARGEST_EVERY */
};

struct heap_probe_result {
    uint64_t started_ns; /* on CLOCK_MONOTONIC */
    uint64_t elapsed_ns;
    VECTOR(char *) allocators;             /* "glibc", "jemalloc" and so on */
    uint64_t lost_allocations, lost_frees; /* as the consumer was too far behind */
    VECTOR(char *) warnings;               /* sentences; they tell of those losses too */
};

/* Returns when the target is free and the consumer has had its last call. It fails, before anything
 * is patched, for a program that has no allocator which can be probed. `out` is always filled. */
MUST_USE struct error *heap_probes_run(const struct heap_probe_options *options,
                                       const struct heap_consumer *consumer,
                                       struct heap_probe_result *out);
void heap_probe_result_deinit(struct heap_probe_result *result);
