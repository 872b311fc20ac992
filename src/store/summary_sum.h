/* Adds summaries up into one profile, with a location for each procedure. */
#pragma once

#include "profile/merge.h"
#include "store/selection_matcher.h"
#include "store/summary.h"

struct summed_procedure {
    const char *name;
    uint64_t start;
    const char *file; /* interned; NULL but for a script's */
    uint32_t start_line, mapping, stack;
    uint32_t labels, sample;  /* the sample last added to, counted from 1 */
    uint32_t greatest_labels; /* of all its samples */
    uint32_t follower;        /* the procedure that came next last time, counted from 1 */
};

/* Start with the first three fields set, and the rest zero. */
struct summary_sum {
    struct profile *profile;
    struct profile_merger *merger; /* of that profile; it matches the columns */
    const struct selection_matcher *matcher;
    VECTOR(struct summed_procedure) procedures;
    struct id_table image_index, procedure_index;
    uint32_t previous; /* counted from 1 */
    int64_t magnitude; /* the sum of all values so far */
};

/* `epoch` and `host` become labels, if the selection keeps them. */
MUST_USE struct error *summary_sum_add(struct summary_sum *sum, const struct summary *summary,
                                       const char *epoch, const char *host);
void summary_sum_deinit(struct summary_sum *sum);
