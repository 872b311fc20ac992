/* V8's frames in the walk of a stack. Each has a frame pointer, and below it either a number that
 * tells its type or, for a call of a function, the context and the closure. The interpreter's go on
 * with the bytecode and the offset in it. Compiled code is found by its address. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8/note.h"
#include "runtimes/v8/reader.h"

enum unwind_step v8_step(struct v8_reader *reader, const struct runtime_sample *sample,
                         struct unwind_frame *frame, struct frame_state *registers);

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

/* Whether it has a context and a closure, as the frame of a function's call has. */
static inline bool v8_frame_is_call(const struct v8_layout *layout,
                                    const struct runtime_sample *sample,
                                    const struct unwind_frame *frame)
{
    return v8_is_object(v8_frame_slot(sample, frame, layout->frame.context)) &&
           v8_is_object(v8_frame_slot(sample, frame, layout->frame.closure));
}

static inline struct v8_sighting v8_sighting_of(const struct runtime_sample *sample,
                                                uint64_t closure)
{
    return (struct v8_sighting){sample->time_ns, sample->is_still,
                                v8_is_object(closure) ? closure : 0};
}
