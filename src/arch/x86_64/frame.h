/* Call frames: how one is described, and what the code alone says of it where no table does. */
#pragma once

#include "arch/x86_64/registers.h"

#include <stddef.h>

enum {
    CALLEE_SAVED_COUNT = 6,
    RETURN_ADDRESS_OFFSET = -8, /* from the CFA */
    RED_ZONE_SIZE = 128,
};

/* The frame pointer comes first. */
static const uint8_t CALLEE_SAVED[CALLEE_SAVED_COUNT] = {REGISTER_FP,  REGISTER_RBX, REGISTER_R12,
                                                         REGISTER_R13, REGISTER_R14, REGISTER_R15};

#define CALLEE_SAVED_BITS \
    (REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_RBX) | REGISTER_BIT(REGISTER_R12) | \
     REGISTER_BIT(REGISTER_R13) | REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15))

/* The usual frame. The CFA is the caller's stack pointer, a register plus an offset. */
struct frame_layout {
    int32_t cfa_offset;
    uint8_t cfa_register;
    uint8_t saved, lost; /* bit N is CALLEE_SAVED[N]; in neither, it still has the caller's value */
    int16_t saved_at[CALLEE_SAVED_COUNT]; /* from the CFA */
};

/* The frame of code that keeps a chain of frame pointers. */
static const struct frame_layout FRAME_POINTER_LAYOUT = {
    .cfa_offset = 16, .cfa_register = REGISTER_FP, .saved = 1, .lost = 0x3e, .saved_at = {-16}};

/* The frame of a function at its first instruction and at its last. */
static const struct frame_layout EMPTY_FRAME_LAYOUT = {
    .cfa_offset = 8, .cfa_register = REGISTER_SP, .lost = 0x3e};

/* Machine code, and a place in it. */
struct code_position {
    const uint8_t *bytes;
    size_t size, at;
};

/* Follows a whole function, `code`, from its entry to the place. The layout rests on the stack
 * pointer if all paths agree on the frame's size, and else on the frame pointer. */
bool frame_layout_from_entry(struct code_position code, struct frame_layout *out);
/* Follows the code from the place to a return. `after_call`: the place is a return address. */
bool frame_layout_from_return(struct code_position code, bool after_call, struct frame_layout *out);
/* For code that shows no return: follows it until it sets the frame pointer up, or reaches a local
 * through it. */
bool frame_layout_from_use(struct code_position code, bool after_call, struct frame_layout *out);
/* Whether a return is near, with no call on the way, and the frame pointer is the caller's. */
bool code_is_outside_frame(struct code_position code);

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
