/* Finds the calls that took far longer than their function usually does.
 *
 * One slow request makes a slow call of every function on its way. Only the outermost of those is
 * an outlier, and the innermost tells where the time went. A wait in an idle loop is none, though
 * it may be long for a function that others use briefly: it is usual for the call around it. */
#pragma once

#include "report/calls/call_rows.h"

struct outlier {
    const struct call_row *row;
    const struct slow_call *call;
    const struct slow_call *core; /* the innermost known call that took half of it; may be `call` */
};

struct outliers {
    struct outlier *items; /* the longest first; at most one for each row */
    size_t count, capacity;
};

/* The longest few. The caller frees the items. */
struct outliers outliers_find(const struct call_rows *rows);
/* Whether `inner` ran within `outer`, in the same thread. */
bool slow_call_encloses(const struct profile *profile, const struct slow_call *outer,
                        const struct slow_call *inner);
