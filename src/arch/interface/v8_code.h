/* What depends on the processor in the code that V8 makes. */
#pragma once

#include "arch/interface/frames.h"

/* The register that V8 numbers so; 0 if it is not known. */
uint64_t v8_machine_register(const struct registers *registers, int32_t number);
/* Whether the frames of this build are known. */
bool v8_code_is_known(struct code_position built_ins, int major, int minor);

/* The rest is asked only where CALLS_USE_LINK_REGISTER. */

/* Where the return address is. In the middle two cases, the frame pointer is the caller's. */
struct way_back {
    enum { WAY_UNKNOWN, WAY_REGISTER, WAY_PUSHED, WAY_FRAME } kind;
    int32_t slot, caller_sp; /* from the stack pointer; the second may be too low */
};

/* `jumps_within`: a jump to a register stays in the frame, and is no tail call. */
struct way_back v8_code_way_back(struct code_position code, bool jumps_within);
/* Whether the place follows a call around which code without a frame has pushed the link register,
 * as it does for a write barrier. */
bool v8_code_returns_to_reload(struct code_position code);
/* Whether the instruction can be the second of two that push four registers. */
bool v8_code_fills_upper_half(struct code_position code);
/* An exception gets the stack pointer of the frame that catches it first. Until it has the frame
 * pointer too, this is the address of that; otherwise 0. */
uint64_t v8_code_place_of_catching_frame(struct code_position code,
                                         const struct registers *registers);
