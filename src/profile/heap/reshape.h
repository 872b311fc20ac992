/* Makes another heap profile of one. */
#pragma once

#include "profile/profile.h"

/* Fails unless the profile has the heap over time. `wish` is the option that needs it. */
MUST_USE struct error *heap_require_steps(const struct profile *profile, const char *wish);
/* Keeps the steps that touch the range. What was allocated is then that of those steps, and what is
 * held is all that was held at their end, however old. The profile must have steps. */
void heap_cut(struct profile **whole, uint64_t from_ns, uint64_t to_ns);
/* Ends each stack at the program's own code, so that a function's own value is what it asked for,
 * through whichever wrapper. The heap over time is dropped. */
void heap_trim_wrappers(struct profile **profile);
