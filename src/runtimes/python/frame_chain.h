/* Walks the frames of one thread state, and finds the native frame that runs each.
 *
 * One call of the evaluator runs several Python frames, and keeps a record among its own variables:
 * a `CFrame` up to 3.12, and an entry frame after that. The record's address tells which native
 * frame that is, with no need of symbols. It also proves that the state is this thread's. */
#pragma once

#include "runtimes/python/native_stack.h"
#include "runtimes/python/view.h"

enum { PYTHON_MOST_FRAMES = 8192 };

struct python_frame {
    uint64_t address; /* 0 in a step that only marks a call of the evaluator */
    uint64_t code;
    uint64_t instruction; /* a pointer; in 3.10 an index, which starts at -1 */
    uint32_t copy;        /* of the bytecode, of which a free-threaded build has one a thread */
    uint32_t native;
};

struct python_chain {
    struct python_frame *items; /* innermost first */
    size_t count, capacity;
    bool is_truncated;
};

/* Where a walk begins. What is 0 is taken from the thread state. */
struct python_head {
    uint64_t state;
    uint64_t record, frame;
};

/* Appends to `chain`, or fails and leaves it as it was. A state that runs nothing adds nothing. */
bool python_chain_walk(struct python_view *view, const struct python_native_stack *stack,
                       struct python_head head, struct python_chain *chain);
/* How many calls of the evaluator, among so many native frames, run none of these frames. */
size_t python_unexplained_calls(const struct python_native_stack *stack,
                                const struct python_frame *frames, size_t count,
                                size_t native_count);
