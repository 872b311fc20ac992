/* What code alone says of its frames, where no table does. */
#pragma once

#include "arch/interface/registers.h"

#include <stddef.h>

/* Machine code, and a place in it. */
struct code_position {
    const uint8_t *bytes;
    size_t size, at;
};

/* Follows a whole function, `code`, from its entry to the place. The layout rests on the stack
 * pointer if all paths agree on the frame's size, and else on the frame pointer. `after_call`: the
 * place is a return address. */
bool frame_layout_from_entry(struct code_position code, bool after_call, struct frame_layout *out);
/* Follows the code from the place to a return. */
bool frame_layout_from_return(struct code_position code, bool after_call, struct frame_layout *out);
/* For code that shows no plain return: follows it until it sets the frame pointer up, reaches a
 * local through it, or takes its return address off the stack. */
bool frame_layout_from_use(struct code_position code, bool after_call, struct frame_layout *out);
/* Whether the code ahead shows that the frame pointer is the caller's. */
bool code_is_outside_frame(struct code_position code);
/* Whether the code has taken its return address off the stack to drop its arguments, and only
 * returns after that. `*id` gets the register that has the address. */
bool code_returns_to_register(struct code_position code, uint8_t *id);
/* Whether the frame has only just changed, so that a compiler's table may lag behind. */
bool code_may_outrun_table(struct code_position code);
/* Corrects a table's `layout` if the place is one where it is known to be wrong. */
bool frame_mend_table(struct code_position code, bool after_call, struct frame_layout *layout);

struct word_reader {
    bool (*read)(void *context, uint64_t address, uint64_t *out);
    void *context;
};

/* Runs the plain moves with which a function goes back to its caller's stack. Then `registers` has
 * the stack pointer at its return. */
bool frame_run_to_return(struct code_position code, struct registers *registers,
                         const struct word_reader *memory);
/* Whether the first instruction saves the frame pointer. */
bool code_starts_frame(struct code_position code);

/* Whether the instruction that ends at the place can be a call. */
bool code_follows_call(struct code_position code);
/* Whether the code runs from its first byte to the place with no jump or return on the way. */
bool code_runs_straight_to(struct code_position code);

enum clone_part {
    CLONE_NONE,
    CLONE_BOTH,  /* between the system call and the branch on its result */
    CLONE_CHILD, /* the code that calls the new thread's function, and ends the thread */
};
enum clone_part code_part_of_clone(struct code_position code);
/* Whether the place is in the code that a signal handler returns to. */
bool code_is_signal_return(struct code_position code);
/* Whether the place is where the function of a `makecontext` coroutine returns to. */
bool code_is_coroutine_base(struct code_position code);
/* Whether the place only hands a result on to a direct call, as in `exit(main())`.
 * `*distance` gets the callee's address less the place's. */
bool code_passes_result_on(struct code_position code, int64_t *distance);

/* Where a signal frame keeps a register, from the stack pointer at the signal return. */
size_t signal_frame_offset(unsigned id);
