/* For the C code that is copied into the target, and reaches its block through GS. */
#pragma once

#include "probe/runtime/runtime.h"

#define IN_RUNTIME __attribute__((section("profkit_runtime"), visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))
#define IN_BLOCK(type, offset) ((volatile type __seg_gs *)(uintptr_t)(offset))
#define STATE IN_BLOCK(struct block_state, offsetof(struct block_head, state))
#define NODE(offset) IN_BLOCK(struct block_node, offset)
#define FRAME(offset) IN_BLOCK(struct block_frame, BLOCK_FRAMES + (offset))
