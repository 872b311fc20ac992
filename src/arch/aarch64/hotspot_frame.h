/* What HotSpot's tables leave unsaid of its frames on aarch64. */
#pragma once

#include "arch/aarch64/registers.h"
#include "arch/interface/code_outline.h"

#define HOTSPOT_KNOWN_VERSIONS "17 alone on aarch64"

enum {
    HOTSPOT_METHOD_REGISTER = 12,    /* while the interpreter builds a frame */
    HOTSPOT_CALLER_SP_REGISTER = 13, /* likewise */
    HOTSPOT_BYTECODE_REGISTER = 22,  /* once it has */

    /* From the frame pointer of an interpreted frame. */
    HOTSPOT_METHOD_SLOT = -3 * 8,
    HOTSPOT_BYTECODE_SLOT = -9 * 8,
    HOTSPOT_LAST_FIXED_SLOT = -10 * 8,

    HOTSPOT_NEWEST_VERSION = 17, /* of those whose frames are known */
    HOTSPOT_CODE_ALIGNMENT = 64,
    HOTSPOT_ENTRY_NOP_SIZE = 4,  /* what a compiled method sets aside for a jump that retires it */
    HOTSPOT_CALL_PUSHES = false, /* its return address */
    /* An interpreted frame has room for its deepest expression. An interpreted callee takes over
     * what is unused, so its stack pointer may lie above its caller's. */
    HOTSPOT_CALLEE_TRIMS_STACK = true,
};

static const struct caller_places HOTSPOT_JUST_CALLED = {
    {REGISTER_SP, false, 0}, {REGISTER_RETURN, false, 0}, {REGISTER_FP, false, 0}};

/* Arguments may have been added to the stack, so the caller's stack pointer comes apart. */
static const struct caller_places HOTSPOT_ENTERING_INTERPRETER = {
    {HOTSPOT_CALLER_SP_REGISTER, false, 0}, {REGISTER_RETURN, false, 0}, {REGISTER_FP, false, 0}};
