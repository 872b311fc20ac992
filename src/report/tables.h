/* The layouts by function, for any profile: a table, the call tree, and callers and callees. */
#pragma once

#include "profile/function_tree.h"

#include <stdio.h>

struct table_options {
    size_t column;
    size_t most_rows;  /* 0 for all */
    size_t name_width; /* longer names are shortened; 0 for no limit */
    bool by_total;     /* `top` is ordered by values with callees */
    double min_share;  /* in percent: `tree` leaves out what has less */
};

void report_top_table(const struct profile *profile, const struct table_options *options,
                      FILE *stream);
void report_tree(const struct profile *profile, const struct table_options *options, FILE *stream);

/* For each function that matches `pattern`, or is called just that, its callers and callees. Fails,
 * having written nothing, if there is none. */
MUST_USE struct error *report_callers(const struct profile *profile, const char *pattern,
                                      const struct table_options *options, FILE *stream);
