/* What a heap profile could not see, in words. */
#pragma once

#include "profile/profile.h"
#include "report/fact_list.h"

/* Appends the caveats about blocks from before the start, and processes that were not watched. */
void heap_add_caveats(struct facts *facts, const struct profile *profile);
/* Appends what holds for every such profile: the error of its estimates, and a program's pools. */
void heap_add_limits(struct facts *facts, const struct profile *profile);
/* The error of one column's total. NULL if it has none; the caller frees it. */
char *heap_describe_error(const struct profile *profile, size_t column);
