/* The stack of a recorded sample: from its address alone, from the kernel's call chain, or unwound
 * from its copy of the stack. */
#pragma once

#include "collect/import/recorded_kernel.h"
#include "collect/stack_walker.h"

/* Set the first four fields. */
struct recorded_stacks {
    struct profile *profile;
    struct stack_walker *walker;
    struct recorded_kernel *kernel;
    bool is_native; /* the registers are those of profkit's own architecture */
    VECTOR(uint64_t) kernel_frames, user_frames; /* of the latest sample, innermost first */
};

/* `mode` is the record's PERF_RECORD_MISC_CPUMODE_MASK. */
uint32_t recorded_stacks_intern(struct recorded_stacks *stacks, struct thread *thread,
                                const struct perf_event_attr *event,
                                const struct recorded_sample *sample, unsigned mode);
void recorded_stacks_deinit(struct recorded_stacks *stacks);
