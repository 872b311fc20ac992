/* What HotSpot's tables leave unsaid of its frames on x86-64. */
#pragma once

#include "arch/interface/code_outline.h"
#include "arch/x86_64/registers.h"

enum {
    HOTSPOT_METHOD_REGISTER = REGISTER_RBX,   /* while the interpreter builds a frame */
    HOTSPOT_BYTECODE_REGISTER = REGISTER_R13, /* once it has */

    /* From the frame pointer of an interpreted frame. */
    HOTSPOT_METHOD_SLOT = -3 * 8,
    HOTSPOT_BYTECODE_SLOT = -8 * 8,
    HOTSPOT_LAST_FIXED_SLOT = -9 * 8,

    /* From the address of a return address to that of the frame pointer that is saved with it. */
    HOTSPOT_SAVED_FP_OFFSET = -8,
};

static const struct caller_places HOTSPOT_JUST_CALLED = {
    {REGISTER_SP, false, 8}, {REGISTER_SP, true, 0}, {REGISTER_FP, false, 0}};

/* Arguments may have been added to the stack, so the caller's stack pointer comes apart. */
static const struct caller_places HOTSPOT_ENTERING_INTERPRETER = {
    {REGISTER_R13, false, 0}, {REGISTER_SP, true, 0}, {REGISTER_FP, false, 0}};

static const struct caller_places HOTSPOT_INTERPRETED_FRAME = {
    {REGISTER_FP, true, -8}, {REGISTER_FP, true, 8}, {REGISTER_FP, true, 0}, true};

static const struct caller_places HOTSPOT_LINKED_FRAME = {
    {REGISTER_FP, false, 16}, {REGISTER_FP, true, 8}, {REGISTER_FP, true, 0}, true};

/* `size` is in bytes, and counts the return address. */
static inline struct caller_places hotspot_sized_frame(int32_t size)
{
    if (size < 16)
        return HOTSPOT_JUST_CALLED;
    return (struct caller_places){
        {REGISTER_SP, false, size}, {REGISTER_SP, true, size - 8}, {REGISTER_SP, true, size - 16}};
}
