/* Which times a light run has estimated. */
#pragma once

#include "profile/function_tree.h"

/* What reports put before such a time. */
#define ESTIMATE_MARK "~"

struct estimated {
    bool total; /* only a part of the calls was timed */
    bool self;  /* that, or the same of a callee, whose time is taken off */
};

/* One for each stack. The caller frees the result. */
NEVER_NULL struct estimated *estimates_by_stack(const struct profile *profile);
/* One for each function of `tree`, which `profile` was the last to join. Likewise. The `self`
 * of function 0 tells whether the profile's total is an estimate. */
NEVER_NULL struct estimated *estimates_by_function(const struct function_tree *tree,
                                                   const struct profile *profile);
bool estimates_exist(const struct profile *profile);

static inline void estimated_add(struct estimated *into, struct estimated from)
{
    into->total |= from.total;
    into->self |= from.self;
}
