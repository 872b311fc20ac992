/* Follows every path through a piece of code, each place once. */
#pragma once

#include "arch/shared/frame_machine.h"
#include "base/map.h"
#include "base/vector.h"

enum { MOST_STEPS_TO_RETURN = 2000 };

/* All zeroes is a search that has yet to begin. */
struct frame_search {
    VECTOR(struct frame_machine) paths; /* still to be followed, oldest first */
    size_t next_path;
    struct map seen; /* place -> the stack pointer there */
    bool paths_disagree;
};

void frame_search_deinit(struct frame_search *search);
/* Takes one step on the current path, or moves to the next path; false when none is left. What
 * follows a call waits its turn, because the callee may never return. */
bool frame_search_step(struct frame_search *search, struct frame_machine *machine,
                       struct code_position code, enum step_kind *flow);
