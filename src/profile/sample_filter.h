/* Chooses samples by their stack, thread and state. */
#pragma once

#include "profile/profile.h"

/* In a filtered profile: the filter in words, and the share that it kept. */
#define PROPERTY_FILTER "filter"
/* And the number of samples before it, to which the losses belong. */
#define PROPERTY_UNFILTERED "unfiltered_samples"

/* A field that is NULL chooses everything. */
struct profile_filter {
    const char *focus, *ignore; /* extended regular expressions, for any function on the stack */
    const char *thread;         /* a name, a shell pattern or an id */
    const char *state;          /* "running" or "waiting" */
};

/* Fails with a usage error on a malformed field. */
MUST_USE struct error *profile_filter_check(const struct profile_filter *filter);
/* Replaces `*profile` by its chosen samples, unless the filter is empty. */
MUST_USE struct error *profile_filter_apply(const struct profile_filter *filter,
                                            struct profile **profile);
