/* The steps that depend on the processor. arch/ reads the instructions for them. */
#pragma once

#include "arch/arch.h"
#include "runtimes/runtime.h"

struct v8_reader;

/* Whether the frames of this build are known. Its layout and its built-ins have been found. */
bool v8_machine_knows(const struct v8_reader *reader);

/* Steps over a frame that has its note. It declines where calls push their return address. */
enum unwind_step v8_machine_step(const struct v8_reader *reader,
                                 const struct runtime_sample *sample, struct unwind_frame *frame,
                                 struct frame_state *registers);
