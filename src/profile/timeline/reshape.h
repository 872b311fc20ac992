/* Makes a new profile of an old one's timeline. Each call but the first needs it to have one, and
 * replaces `*profile`. */
#pragma once

#include "profile/profile.h"

/* Fails if there is none. `wish` is what the user asked for, such as "--holders". */
MUST_USE struct error *timeline_require(const struct profile *profile, const char *wish);
/* The same, for what a timeline of calls cannot give. */
MUST_USE struct error *timeline_require_samples(const struct profile *profile, const char *wish);
/* Keeps what happened in the range. Times still count from the start of the run. */
void timeline_cut(struct profile **profile, uint64_t from_ns, uint64_t to_ns);
/* Puts the stacks of the holders in the place of the samples that wait for an object. */
void timeline_turn_to_holders(struct profile **profile);
/* Adds the timeline of `next` after that of `sum`, or drops both if either has none. Call it
 * before their samples and headers are merged, with `merge_options.with_timeline`. */
void timeline_line_up(struct profile *sum, struct profile *next);
/* After that merge: brings the sum back within its budget. */
void timeline_fit(struct profile *sum);
/* Leaves out the command lines. */
void timeline_forget_arguments(struct profile *profile);
