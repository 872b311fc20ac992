/* The actions that time a function or a call through a binding, put into a plan. */
#pragma once

#include "probe/plan/plan.h"

/* What a probe achieves, and if that is less than was asked, why. */
enum probe_outcome {
    PROBE_COMPLETE,
    /* Counted, but not timed: */
    PROBE_NO_ROOM_AT_EXIT,
    PROBE_NO_ROOM_AT_RETURN,
    PROBE_TAIL_JUMP,
    PROBE_WHOLE_PROGRAM,
    PROBE_UNKNOWN_JUMPS,
    PROBE_DATA_IN_CODE,
    /* Not counted: */
    PROBE_NO_ROOM_AT_ENTRY,
    PROBE_NO_ROOM_AT_LOOP,
    PROBE_UNCERTAIN_CODE,
    PROBE_INSPECTED_CODE,
    PROBE_RESTARTABLE_CODE,
    PROBE_TOO_MANY,
    PROBE_OUTCOME_COUNT,
};

static inline bool probe_is_counted(enum probe_outcome outcome)
{
    return outcome < PROBE_NO_ROOM_AT_ENTRY;
}

/* The cause, in a few words. */
const char *probe_outcome_text(enum probe_outcome outcome);

/* For an action at a function's start, and one at a return instruction. They try every way. */
bool sites_add_entry(struct plan *plan, struct action action);
bool sites_add_return(struct plan *plan, struct action action);

enum probe_outcome sites_add_function(struct plan *plan, const struct code_range *function,
                                      uint32_t counter, bool is_timed);
/* Whether the function may end by jumping to another. */
bool sites_has_tail_call(const struct code_map *map, const struct code_range *function);
/* `transfer` calls or jumps through the slot of the symbol `name`. */
enum probe_outcome sites_add_binding(struct plan *plan, const struct transfer *transfer,
                                     const char *name, uint32_t counter);
/* Ends the calls that an exception or a longjmp has left, where the program carries on. */
void sites_add_recoveries(struct plan *plan);
/* Stops each thread that calls `address`. */
bool sites_add_notification(struct plan *plan, uint64_t address);
