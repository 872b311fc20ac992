/* What depends on the processor in V8's code. A port adds a machine_CPU.c. */
#pragma once

#include "runtimes/runtime.h"

struct v8_reader;

/* The bytes of one exit to the deoptimizer. */
extern const uint32_t V8_EXIT_SIZE;

/* The register that V8 numbers so; 0 if it is not known. */
uint64_t v8_machine_register(const struct registers *registers, int32_t number);

/* Whether the frames of this build are known. Its layout and its built-ins have been found. */
bool v8_machine_knows(const struct v8_reader *reader);

/* Steps over a frame that has its note. It declines where calls push their return address. */
enum unwind_step v8_machine_step(const struct v8_reader *reader,
                                 const struct runtime_sample *sample, struct unwind_frame *frame,
                                 struct frame_state *registers);
