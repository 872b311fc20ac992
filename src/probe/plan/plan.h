/* Which bytes of an image become jumps, and what happens on the way. Planning touches no process.
 *
 * A window is a run of whole instructions that moves to a stub. Its first bytes become a jump to
 * the stub; if it is too short for that, a 2-byte hop to a slot nearby that holds the jump. Slots
 * are padding, or the unused rest of a longer window, made for the purpose if need be. Return
 * addresses stay true: a call is pointed at a stub that jumps on to the callee, or if it is too
 * short for that, its stub imitates it.
 *
 * Actions belong to instructions, not to windows. Whichever stub gets an instruction runs them. */
#pragma once

#include "base/map.h"
#include "probe/runtime/runtime.h"
#include "probe/survey/code_map.h"

enum action_kind {
    ACTION_ENTER, /* counts a call and starts its time */
    ACTION_COUNT,
    ACTION_LEAVE,         /* ends the calls whose return address is at or below the stack pointer */
    ACTION_LEAVE_BY_JUMP, /* the same, for a tail call, which has no result yet */
    ACTION_RECOVER,       /* the same, at a place where none need be open */
    ACTION_NOTIFY,        /* stops the thread for the tracer */
    ACTION_CALL,          /* calls a routine of the client's choice */
    ACTION_LOOP, /* the branch goes to a function's start, but not through its entry probe */
};

enum action_time {
    ON_ARRIVAL, /* a function's own loops pass these by */
    ON_REACHING,
    ON_TAKING,  /* a branch, jump or call; the last has pushed its return address */
    ON_PASSING, /* on the way to the next instruction */
};

struct action {
    uint64_t address;
    enum action_time time;
    enum action_kind kind;
    uint32_t counter;     /* for entering and counting; for ACTION_CALL, its argument or 0 */
    int32_t stack_offset; /* from the stack pointer to the return address that is meant */
    const struct guarded_routine *routine; /* for ACTION_CALL */
};

enum window_form { WINDOW_JUMP, WINDOW_HOP, WINDOW_CALL };

struct window {
    uint64_t start, end; /* of the instructions that move */
    uint64_t slot;       /* for a hop */
    enum window_form form;
    bool has_actions; /* else it only makes room for a slot; set once the plan is finished */
};

struct plan {
    const struct code_map *map;
    VECTOR(struct window) windows; /* rising, once finished */
    VECTOR(struct action) actions; /* the same */
    uint8_t *uses;                 /* of each byte of code, while planning */
    struct map window_at;          /* start -> index, while planning */
};

void plan_init(struct plan *plan, const struct code_map *map);
/* Adds the action if its instruction can be given a window. */
bool plan_add(struct plan *plan, struct action action);
/* The same, by a window that ends with a computed call. This is the last resort, since the
 * processor mispredicts the return from an imitated call. */
bool plan_add_through_call(struct plan *plan, struct action action);
/* Takes back the actions beyond the first `count`. */
void plan_retract(struct plan *plan, size_t count);
/* Sorts, and drops the windows that serve nothing. No action may be added afterwards. */
void plan_finish(struct plan *plan);
void plan_deinit(struct plan *plan);
