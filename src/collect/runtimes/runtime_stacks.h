/* Lets a process's runtimes take part in the walk of one stack, and enters their frames in the
 * profile. The calls are listed in their order. */
#pragma once

#include "collect/runtimes/process_runtimes.h"
#include "collect/runtimes/runtime_gaps.h"
#include "events/threads/sink.h"
#include "symbolize/symbolizer.h"

struct runtime_options {
    bool is_off;           /* --native */
    bool keeps_own_frames; /* --runtime-frames */
};

/* Where frames go. */
struct runtime_output {
    struct profile *profile;
    struct symbolizer *symbolizer;
    uint32_t generation; /* changes with the profile */
    bool keeps_own_frames;
};

/* What the runtimes together say of a stack. */
struct runtime_verdict {
    bool needs_stillness, wants_stop, is_truncated;
    bool has_frames;
    enum runtime_gap gap;
    const char *gap_runtime; /* its name */
};

void runtime_stacks_begin(struct process_runtimes *runtimes, const struct snapshot *snapshot,
                          struct unwind_memory *stack);
/* Whether `runtime_stacks_step` wants the frames in this module. */
bool runtime_stacks_wants(const struct process_runtimes *runtimes, const struct module *module);
enum unwind_step runtime_stacks_step(struct process_runtimes *runtimes, struct unwind_frame *frame,
                                     struct frame_state *registers);
struct runtime_verdict runtime_stacks_describe(struct process_runtimes *runtimes,
                                               const struct runtime_output *output,
                                               const struct unwind_frame *frames, size_t count,
                                               enum unwind_end end);

/* For each native frame, from the outermost in: whether it is shown, and then `stack` with the
 * frames that it runs. The second is first called with the number of native frames. */
bool runtime_stacks_shows(const struct process_runtimes *runtimes,
                          const struct runtime_output *output, size_t native);
uint32_t runtime_stacks_add_frames(struct process_runtimes *runtimes,
                                   const struct runtime_output *output, uint32_t stack,
                                   size_t native);
/* `token` is the finished stack. */
void runtime_stacks_end(const struct process_runtimes *runtimes, struct thread *thread,
                        uint32_t token);
