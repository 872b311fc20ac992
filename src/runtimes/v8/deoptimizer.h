/* V8's deoptimizer takes the frame of optimized code off the stack, return address and all, while
 * it works out the interpreter's frames. The way to the caller is then only in its own record,
 * which is freed within microseconds: so only a thread that stands still shows it. */
#pragma once

#include "runtimes/runtime.h"

struct v8_lifted_frame {
    uint64_t closure;
    uint64_t caller_sp, caller_fp, return_address;
};

/* `frame` is a built-in's. False unless it is the deoptimizer's, and has lifted a frame. */
bool v8_deoptimizer_find_frame(const struct runtime_host *host, const struct runtime_sample *sample,
                               const struct unwind_frame *frame, struct v8_lifted_frame *out);
