/* A thread can be stopped at any instruction, and compilers reorder stores. So for a few
 * instructions a new frame or record is the current one, while its link to the one before is still
 * what lay in that memory. Such a link often leads to a true frame that is not the caller.
 *
 * The value that has yet to be stored is in a register. So where a link may be stale, each register
 * is tried as the head of the chain, which gives the stack of a moment ago. So does the record of
 * the call before. */
#pragma once

#include "runtimes/python/frame_chain.h"

/* As `python_chain_walk`, for a state that is known to be this thread's. */
void python_walk_mending(struct python_view *view, const struct python_native_stack *stack,
                         uint64_t state, struct python_chain *chain);
