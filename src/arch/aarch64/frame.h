/* How a call frame is described. A call leaves its return address in x30, and the callee saves that
 * like any other register, or not at all. */
#pragma once

#include "arch/aarch64/registers.h"

enum {
    CALLEE_SAVED_COUNT = 11,
    RETURN_INDEX = CALLEE_SAVED_COUNT,
    FRAME_REGISTER_COUNT,
    ENTRY_CFA_OFFSET = 0, /* from the stack pointer, at a function's first instruction */
    RED_ZONE_SIZE = 16,   /* the ABI has none, but Go saves the frame pointer there */
    /* The saved frame pointer and return address may lie anywhere in a frame. */
    FRAME_POINTER_GIVES_CFA = false,
    CALLS_USE_LINK_REGISTER = true,
};

/* The registers that a layout describes. The frame pointer comes first. */
static const uint8_t FRAME_REGISTERS[FRAME_REGISTER_COUNT] = {
    REGISTER_FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, REGISTER_RETURN};

#define CALLEE_SAVED_BITS (REGISTER_BIT(REGISTER_RETURN) - REGISTER_BIT(REGISTER_FIRST_SAVED))

typedef uint16_t frame_mask; /* bit N is FRAME_REGISTERS[N] */
typedef int32_t frame_offset;

enum { ALL_BUT_FRAME_RECORD = (1 << RETURN_INDEX) - 2 };

/* The usual frame. The CFA is the caller's stack pointer, a register plus an offset. */
struct frame_layout {
    int32_t cfa_offset;
    uint8_t cfa_register;
    frame_mask saved, lost; /* a register in neither still has the caller's value */
    frame_offset saved_at[FRAME_REGISTER_COUNT]; /* from the CFA */
};

/* The frame of code that keeps a chain of frame pointers. */
static const struct frame_layout FRAME_POINTER_LAYOUT = {.cfa_offset = 16,
                                                         .cfa_register = REGISTER_FP,
                                                         .saved = 1 | 1 << RETURN_INDEX,
                                                         .lost = ALL_BUT_FRAME_RECORD,
                                                         .saved_at = {-16, [RETURN_INDEX] = -8}};

/* The frame of a function at its first instruction and at its last. */
static const struct frame_layout EMPTY_FRAME_LAYOUT = {.cfa_register = REGISTER_SP,
                                                       .lost = ALL_BUT_FRAME_RECORD};

/* Where the return address is, from the CFA. False if it is still in REGISTER_RETURN. */
static inline bool frame_return_slot(const struct frame_layout *layout, int64_t *out)
{
    *out = layout->saved_at[RETURN_INDEX];
    return layout->saved >> RETURN_INDEX & 1;
}

/* The address that a saved return address stands for, without its signature. How many bits that
 * takes depends on the kernel, so the CPU is asked: `xpaclri`, which does nothing where none can be
 * signed. The mask is for a recording from another machine. */
static inline uint64_t return_address_plain(uint64_t saved)
{
    register uint64_t address __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(address));
    return address & ((UINT64_C(1) << 48) - 1);
}
