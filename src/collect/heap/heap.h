/* The collector of `profkit heap`: keeps books of the blocks that the heap probes tell of. */
#pragma once

#include "probe/heap/heap_probes.h"
#include "profile/profile.h"

/* Gives the profile its columns, samples and history. */
MUST_USE struct error *collect_heap(const struct heap_probe_options *options, bool no_arguments,
                                    struct profile *profile);
