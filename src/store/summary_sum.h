/* Adds summaries up into one profile, with a location for each procedure. */
#pragma once

#include "profile/merge.h"
#include "store/filter.h"
#include "store/summary.h"

/* Start with the first three fields set, and the rest zero. */
struct summary_sum {
    struct profile *profile;
    struct profile_merger *merger; /* of that profile; it matches the columns */
    const struct filter *filter;
    struct id_table images, procedures; /* ids of mappings, and of stacks */
    int64_t magnitude;                  /* the sum of all values so far */
};

/* `epoch` and `host` become labels, if the selection keeps them. */
MUST_USE struct error *summary_sum_add(struct summary_sum *sum, const struct summary *summary,
                                       const char *epoch, const char *host);
void summary_sum_deinit(struct summary_sum *sum);
