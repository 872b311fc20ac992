/* The instructions that led to a sample, worked out backwards from its registers.
 *
 * Undoing an instruction keeps the registers that it did not write, and those that can be worked
 * back (`add`, `lea`, `push`). Running the history forwards again fills in more, and shows whether
 * it fits the sample at all: a jump whose condition does not hold, or a constant that is not in its
 * register, rules out that way into a join. Where several ways fit, the likeliest is taken. */
#pragma once

#include "arch/x86_64/emulate/machine.h"
#include "arch/x86_64/emulate/routine.h"

enum { LONGEST_HISTORY = 48 };

struct history_step {
    struct code_place place;
    bool is_whole_call; /* the call and all that it did, up to its return */
    bool is_guess;      /* another instruction would have fitted too */
    struct machine before;
};

struct history {
    struct routine_cache *routines;
    const struct code_source *code;
    struct shadow_memory *memory;
    size_t count;
    /* The first is the sampled instruction, which has not run yet; each is older than the last. */
    struct history_step steps[LONGEST_HISTORY];
};

/* Adds the instruction before the oldest. False if it is unknown or there is no room. */
bool history_extend(struct history *history);

/* Runs forwards from the oldest step and leaves the state before step `index` in `out`. Returns
 * whether the rest of the way then fits the sample. */
bool history_replay(const struct history *history, size_t index, bool uses_memory,
                    struct machine *out);
