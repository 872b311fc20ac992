/* Cuts a part out of a profile, at a cost that depends on the part's size. */
#pragma once

#include "profile/profile.h"

/* A new profile of these samples, with the same header. `values` has the layout of the profile's
 * own, and is used in their place. The caller destroys the result. */
NEVER_NULL struct profile *profile_extract(const struct profile *profile, const int64_t *values,
                                           const uint32_t *samples, size_t count);
/* The same, with the first `columns` of the profile's own values. */
NEVER_NULL struct profile *profile_extract_columns(const struct profile *profile, size_t columns,
                                                   const uint32_t *samples, size_t count);

struct sample_list {
    uint32_t *items;
    size_t count, capacity;
};

/* The samples that have anything in the first `columns` of `values`. */
void profile_list_nonzero(const struct profile *profile, const int64_t *values, size_t columns,
                          struct sample_list *out);
