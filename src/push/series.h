/* Each set of sample labels is a series on the server, which allows only so many to be active. This
 * keeps their number within a bound, by taking labels off the samples for which there is no room.
 */
#pragma once

#include "profile/profile.h"

#define PROCESS_OTHER "[other]"

/* Set `most`, and leave the rest zero. */
struct series_budget {
    size_t most;
    struct map last_used_ns; /* by a hash of the labels */
};

/* Changes the labels of the profile's samples, the heaviest having the first choice. Returns
 * whether any sample lost a label. */
bool series_budget_apply(struct series_budget *budget, struct profile *profile, uint64_t now_ns);
void series_budget_deinit(struct series_budget *budget);
