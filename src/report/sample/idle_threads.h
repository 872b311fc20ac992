/* Threads that were blocked in one place for nearly all of their time, as idle workers are. */
#pragma once

#include "profile/columns_and_labels.h"
#include "profile/function_tree.h"

/* For each of `threads`, whether it is idle. One that waits for a lock is not, and none is if all
 * would be. The caller frees the result. */
NEVER_NULL bool *idle_threads_find(const struct profile *profile, const struct function_tree *tree,
                                   const struct profile_threads *threads);
