/* From registers and stack bytes to the addresses of a call stack. There is no I/O here, and no
 * guessing: a stack either reaches the place where its thread began, or says why it did not. */
#pragma once

#include "unwind/end.h"
#include "unwind/generated.h"
#include "unwind/memory.h"
#include "unwind/rules.h"
#include "unwind/state.h"

enum { UNWIND_MOST_FRAMES = 16384 };

struct unwind_module {
    uint64_t start, end, bias;
    struct rule_table *rules; /* NULL without an image */
    bool is_generated;        /* a JIT's code */
    const void *tag;          /* the caller's own */
    bool is_offered;          /* its frames go to `step_own` first */
};

struct unwind_frame {
    uint64_t address;
    const void *tag; /* of its module; NULL for a first frame in none */
    bool is_return;  /* false for the innermost frame, and one that a signal interrupted */
    bool is_generated;
    /* `step_own` may set it as it declines: should the usual ways fail, follow the frame pointer.
     * With a step that it takes, it says that the stack pointer is as a frame pointer gives it. */
    bool is_in_chain;
    /* The registers as this frame had them. Its part of the stack runs from `sp` to its caller's.
     * `fp` is 0 if it is not known, and always without `wants_frame_pointers`. */
    uint64_t sp, fp;
    uint64_t bias; /* of its module, in a frame that is offered to `step_own` */
    uint64_t note; /* 0, or what `step_own` has left */
};

enum unwind_step {
    STEP_DECLINED, /* the registers are as they were, and the usual ways are tried */
    STEP_TAKEN,    /* they are the caller's: see `frame_state_return` */
    STEP_FAILED,   /* the walk ends, for the reason in their `failure` */
};

struct unwind_target {
    struct unwind_memory *memory;
    /* False if no code is mapped at `address`. */
    bool (*find_module)(void *context, uint64_t address, struct unwind_module *out);
    void *context;
    /* For generated code: reads it, and returns how many bytes it got. Without these two, such code
     * is passed only where the stack alone shows the way. */
    size_t (*read_code)(void *context, uint64_t address, void *buffer, size_t size);
    struct generated_cache *generated;
    /* For a language runtime, which knows its own frames. A step must move the stack pointer up, or
     * at least change the address. A walk may start over, so it may see a frame twice. */
    enum unwind_step (*step_own)(void *context, struct unwind_frame *frame,
                                 struct frame_state *registers);
    bool wants_frame_pointers;
    bool begins_at_return; /* the registers are those of a caller, as its callee returns */
};

/* Fills `frames`, which has room for UNWIND_MOST_FRAMES, innermost first. */
enum unwind_end unwind(const struct unwind_target *target, const struct registers *registers,
                       struct unwind_frame *frames, size_t *count);
