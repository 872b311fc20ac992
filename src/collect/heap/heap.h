/* The collector of `profkit heap`: keeps books of the blocks that the heap probes tell of. */
#pragma once

#include "collect/runtimes/runtime_stacks.h"
#include "probe/heap/heap_probes.h"
#include "profile/profile.h"

struct heap_request {
    struct heap_probe_options probing;
    struct runtime_options runtimes;
    bool no_arguments;
};

/* Gives the profile its columns, samples and history. */
MUST_USE struct error *collect_heap(const struct heap_request *request, struct profile *profile);
