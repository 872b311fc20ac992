/* A timeline of calls as one of stretches, for a view that shows one stack at each moment. */
#pragma once

#include "profile/profile.h"

/* The events of `out` are the times, in whole microseconds, in which each call was its thread's
 * innermost. They have the profile's stacks and labels. */
void timeline_flatten(const struct profile *profile, struct timeline *out);
