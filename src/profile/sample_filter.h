/* Chooses samples by their time, stack, thread and state. */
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
    const char *state;          /* "running", "waiting", "blocked" or "runnable" */
    const char *from, *to;      /* times since the start of the run */
    bool holders;               /* in the place of the chosen samples, those they waited for */
};

/* Fails with a usage error on a malformed field. */
MUST_USE struct error *profile_filter_check(const struct profile_filter *filter);
/* Replaces `*profile`, which is of one run, by the part between `from` and `to`, if either is set.
 */
MUST_USE struct error *profile_filter_cut(const struct profile_filter *filter,
                                          struct profile **profile);
/* Replaces `*profile` by the samples that the other fields choose, unless they are empty. */
MUST_USE struct error *profile_filter_apply(const struct profile_filter *filter,
                                            struct profile **profile);
