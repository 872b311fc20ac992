/* Which stacks lack a runtime's frames, and why. Many such stacks are never given any time, as when
 * a stop stands in for perf's copy. So they are only marked here, and weighed by the profile. */
#pragma once

#include "profile/profile.h"

/* Of several for one stack, the last in this list is kept. */
enum runtime_gap { GAP_NONE, GAP_NO_STOP, GAP_SOME_FRAMES, GAP_ALL_FRAMES, GAP_KINDS };

/* All zeroes is a valid start. */
struct runtime_gaps {
    struct map by_stack;           /* -> the runtime's index * GAP_KINDS + the kind */
    VECTOR(const char *) runtimes; /* their names */
};

/* `stack` has no kernel frames. */
void runtime_gaps_mark(struct runtime_gaps *gaps, uint32_t stack, const char *runtime,
                       enum runtime_gap kind);
/* Warns of the gaps that matter, with their shares. */
void runtime_gaps_warn(const struct runtime_gaps *gaps, struct profile *profile, bool may_stop);
/* The same for dcpid, whose warnings must stay the same as an epoch grows. Returns one that says
 * that a stop was needed, or NULL. */
const char *runtime_gaps_warn_in_epoch(const struct runtime_gaps *gaps, struct profile *profile);
void runtime_gaps_deinit(struct runtime_gaps *gaps);
