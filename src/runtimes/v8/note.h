/* The note of a frame that the step has recognised. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8/body.h"

/* Any other note is a pointer to the frame's body. */
enum { V8_NOTE_BUILT_IN = 1, V8_NOTE_DEOPTIMIZER, V8_NOTE_WEBASSEMBLY, V8_NOTE_UNKNOWN_CODE };

static inline const struct v8_body *v8_frame_body(const struct unwind_frame *frame)
{
    return frame->note > V8_NOTE_UNKNOWN_CODE ? (const struct v8_body *)frame->note : NULL;
}
