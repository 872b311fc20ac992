/* The ways in which a user names epochs. */
#pragma once

#include "store/database.h"

/* Every epoch from `first` to `last`, inclusive. Only their starts and serials count. */
struct epoch_range {
    struct epoch first, last;
};

/* Takes "all", FROM..TO, or one end alone. An end is an epoch's name, "latest", "now", a local ISO
 * 8601 date or time, or an age such as "3d"; either may be left out. A date stands for its whole
 * day, and an age alone for all the time since. */
MUST_USE struct error *epoch_range_parse(const char *text, const struct epoch *latest, int64_t now,
                                         struct epoch_range *out);
bool epoch_range_holds(const struct epoch_range *range, const struct epoch *epoch);
