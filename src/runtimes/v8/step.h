/* V8's frames in the walk of a stack. Each has a frame pointer, and below it either a number that
 * tells its type or, for a call of a function, the context and the closure. The interpreter's go on
 * with the bytecode and the offset in it. Compiled code is found by its address. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8/reader.h"

/* What the step leaves as a frame's note, unless that is a pointer to its body. */
enum { V8_NOTE_BUILT_IN = 1, V8_NOTE_WEBASSEMBLY, V8_NOTE_UNKNOWN_CODE };

enum unwind_step v8_step(struct v8_reader *reader, const struct runtime_sample *sample,
                         struct unwind_frame *frame, struct frame_state *registers);

static inline const struct v8_body *v8_frame_body(const struct unwind_frame *frame)
{
    return frame->note > V8_NOTE_UNKNOWN_CODE ? (const struct v8_body *)frame->note : NULL;
}

/* 0 if the frame has not grown that far yet. */
static inline uint64_t v8_frame_slot(const struct runtime_sample *sample,
                                     const struct unwind_frame *frame, int32_t offset)
{
    const uint64_t address = frame->fp + (uint64_t)(int64_t)offset;
    uint64_t word = 0;
    return frame->fp && address >= frame->sp && unwind_memory_read(sample->stack, address, &word)
               ? word
               : 0;
}

static inline struct v8_sighting v8_sighting_of(const struct runtime_sample *sample,
                                                uint64_t closure)
{
    return (struct v8_sighting){sample->time_ns, sample->is_still,
                                v8_is_object(closure) ? closure : 0};
}
