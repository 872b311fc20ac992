/* Why a walk ended. */
#pragma once

enum unwind_end {
    UNWIND_COMPLETE,
    UNWIND_NO_MEMORY,   /* the stack goes on beyond the bytes at hand */
    UNWIND_NO_REGISTER, /* a frame rests on a register whose value is not known */
    UNWIND_NO_MODULE,   /* the next address is in no known code */
    UNWIND_NO_RULE,
    UNWIND_TOO_DEEP,
};
