/* The ways in which a user names epochs. */
#pragma once

#include "store/database.h"

/* Every epoch from `first` to `last`, inclusive. Only their starts and serials count. */
struct epoch_range {
    struct epoch first, last;
};

/* What the words refer to. */
struct epoch_context {
    const char *database; /* may be NULL */
    struct epoch latest;
    int64_t now; /* seconds since 1970 */
};

/* Takes "all", FROM..TO, or one end alone. An end is an epoch's name or path, "latest", "now",
 * "today", "yesterday", a local ISO 8601 date or time, or an age such as "3d"; either may be left
 * out. A date stands for its whole day, and an age alone for all the time since. */
MUST_USE struct error *epoch_range_parse(const char *text, const struct epoch_context *context,
                                         struct epoch_range *out);
bool epoch_range_holds(const struct epoch_range *range, const struct epoch *epoch);
