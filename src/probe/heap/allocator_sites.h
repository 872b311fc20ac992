/* Puts the probes of an image's allocators into its plan. */
#pragma once

#include "probe/heap/allocators.h"
#include "probe/plan/sites.h"

/* Gives each function's outcome. One that is not PROBE_COMPLETE has no probe at its entry. If an
 * essential one fails, nothing is added; if one for mappings does, none of those is. */
void allocator_sites_add(struct plan *plan, const struct allocator_code *code,
                         enum probe_outcome *outcomes);
