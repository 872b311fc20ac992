/* What HotSpot's tables leave unsaid of its frames on x86-64. */
#pragma once

#include "arch/interface/code_outline.h"
#include "arch/x86_64/registers.h"

#define HOTSPOT_KNOWN_VERSIONS "17, 21 and 25"

enum {
    HOTSPOT_METHOD_REGISTER = REGISTER_RBX,   /* while the interpreter builds a frame */
    HOTSPOT_BYTECODE_REGISTER = REGISTER_R13, /* once it has */

    /* From the frame pointer of an interpreted frame. */
    HOTSPOT_METHOD_SLOT = -3 * 8,
    HOTSPOT_BYTECODE_SLOT = -8 * 8,
    HOTSPOT_LAST_FIXED_SLOT = -9 * 8,

    HOTSPOT_NEWEST_VERSION = 25, /* of those whose frames are known */
    HOTSPOT_CODE_ALIGNMENT = 32,
    HOTSPOT_ENTRY_NOP_SIZE = 0, /* what a compiled method sets aside for a jump that retires it */
    HOTSPOT_CALL_PUSHES = true, /* its return address */
    HOTSPOT_CALLEE_TRIMS_STACK = false,
};

static const struct caller_places HOTSPOT_JUST_CALLED = {
    {REGISTER_SP, false, 8}, {REGISTER_SP, true, 0}, {REGISTER_FP, false, 0}};

/* Arguments may have been added to the stack, so the caller's stack pointer comes apart. */
static const struct caller_places HOTSPOT_ENTERING_INTERPRETER = {
    {REGISTER_R13, false, 0}, {REGISTER_SP, true, 0}, {REGISTER_FP, false, 0}};
