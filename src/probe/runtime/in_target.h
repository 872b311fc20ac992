/* For the C code that is copied into the target, and reaches its block through GS. */
#pragma once

#include "probe/runtime/runtime.h"

#define IN_RUNTIME __attribute__((section("profkit_runtime"), visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))
#define IN_BLOCK(type, offset) ((volatile type __seg_gs *)(uintptr_t)(offset))
#define STATE IN_BLOCK(struct block_state, offsetof(struct block_head, state))
#define NODE(offset) IN_BLOCK(struct block_node, offset)
#define FRAME(offset) IN_BLOCK(struct block_frame, BLOCK_FRAMES + (offset))
#define ASIDE(index) (IN_BLOCK(struct block_aside, BLOCK_ASIDE) + (index) % ASIDE_LIMIT)

/* Keeps the time since the probe's reading, mostly a page fault's, out of the thread's clock. If
 * the thread has lost its CPU meanwhile, that is the program's time as it is anywhere else. */
INLINE void forgive_slow_path(void)
{
    const uint64_t now = runtime_ticks(), latest = STATE->last + LONGEST_SLOW_PATH;
    STATE->last = now < latest ? now : latest;
}

/* A new child of `parent`, or the record itself if the tree is full. */
IN_RUNTIME uint32_t runtime_add_context(uint32_t record, uint32_t parent);
/* Adds the call in that frame, which ends now, to its counter's lengths. `weight` is how many calls
 * it stands for, or 0 if it has not returned but was left. */
IN_RUNTIME void runtime_add_length(uint32_t frame, uint32_t weight);
/* Takes that back for a call which was set aside, and has turned out to be open. */
IN_RUNTIME void runtime_retract_length(uint32_t aside);
