/* How a call frame is described. */
#pragma once

#include "arch/x86_64/registers.h"

enum {
    CALLEE_SAVED_COUNT = 6,
    FRAME_REGISTER_COUNT = CALLEE_SAVED_COUNT,
    ENTRY_CFA_OFFSET = 8,       /* from the stack pointer, at a function's first instruction */
    RETURN_ADDRESS_OFFSET = -8, /* from the CFA */
    RED_ZONE_SIZE = 128,
    FRAME_POINTER_GIVES_CFA = true,
    CALLS_USE_LINK_REGISTER = false,
};

/* The registers that a layout describes. The frame pointer comes first. */
static const uint8_t FRAME_REGISTERS[FRAME_REGISTER_COUNT] = {
    REGISTER_FP, REGISTER_RBX, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15};

#define CALLEE_SAVED_BITS \
    (REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_RBX) | REGISTER_BIT(REGISTER_R12) | \
     REGISTER_BIT(REGISTER_R13) | REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15))

typedef uint8_t frame_mask; /* bit N is FRAME_REGISTERS[N] */
typedef int16_t frame_offset;

/* The usual frame. The CFA is the caller's stack pointer, a register plus an offset. */
struct frame_layout {
    int32_t cfa_offset;
    uint8_t cfa_register;
    frame_mask saved, lost; /* a register in neither still has the caller's value */
    frame_offset saved_at[FRAME_REGISTER_COUNT]; /* from the CFA */
};

/* The frame of code that keeps a chain of frame pointers. */
static const struct frame_layout FRAME_POINTER_LAYOUT = {
    .cfa_offset = 16, .cfa_register = REGISTER_FP, .saved = 1, .lost = 0x3e, .saved_at = {-16}};

/* The frame of a function at its first instruction and at its last. */
static const struct frame_layout EMPTY_FRAME_LAYOUT = {
    .cfa_offset = 8, .cfa_register = REGISTER_SP, .lost = 0x3e};

/* Where the return address is, from the CFA. False if it is still in REGISTER_RETURN. */
static inline bool frame_return_slot(const struct frame_layout *layout, int64_t *out)
{
    (void)layout;
    *out = RETURN_ADDRESS_OFFSET;
    return true;
}

/* The address that a saved return address stands for. */
static inline uint64_t return_address_plain(uint64_t saved)
{
    return saved;
}
