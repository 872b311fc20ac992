/* Threads, stacks and waits in words. Each result is not yet escaped, and the caller frees it. */
#pragma once

#include "profile/timeline/deadlocks.h"
#include "profile/timeline/main_stacks.h"
#include "profile/timeline/stalls.h"
#include "report/format.h"

/* "4.213 s", as --from takes it. */
struct formatted wording_moment(uint64_t time_ns);

static inline struct formatted wording_length(double length_ns)
{
    return format_value(length_ns, UNIT_NANOSECONDS);
}

/* "mutex cache.lock" */
NEVER_NULL char *wording_wait(const char *kind, const char *name);
/* "worker (4243)", or "process xz (4250)" if the labels name no thread. */
NEVER_NULL char *wording_thread(const struct tracks *tracks, uint32_t labels);
/* "running", or "waiting for mutex cache.lock". */
NEVER_NULL char *wording_activity(const struct tracks *tracks, uint32_t labels);
/* Its thread and what that did, as far as the stack's samples agree on them. */
NEVER_NULL char *wording_party(const struct tracks *tracks, const struct main_stack *stack);
/* "inner < caller < ...", with at most so many frames. */
NEVER_NULL char *wording_stack(const struct function_tree *tree, uint32_t node, size_t most_frames);
/* Sentences. */
NEVER_NULL char *wording_stall(const struct tracks *tracks, const struct function_tree *tree,
                               const struct stall *stall);
NEVER_NULL char *wording_deadlock(const struct tracks *tracks, const struct function_tree *tree,
                                  const struct deadlock *deadlock);
