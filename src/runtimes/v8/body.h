/* A body is what a frame runs: a function's bytecode, or machine code that V8 has made. This reads
 * one as the heap has it now; bodies.h tells whether a sample ran it. */
#pragma once

#include "runtimes/v8/call_places.h"

enum v8_body_kind {
    V8_BODY_BYTECODE,
    V8_BODY_BASELINE,
    V8_BODY_OPTIMIZED, /* by Maglev or TurboFan */
    V8_BODY_REGEXP,
    V8_BODY_STUB,
};

struct v8_body {
    enum v8_body_kind kind;
    uint64_t start, end;
    const struct v8_function *function; /* NULL for the last two kinds */
    struct v8_positions positions;
    bool places_only_calls;
    const struct v8_inlined_call *calls;
    size_t call_count;
    uint64_t frame_start; /* baseline code has a built-in make its frame, and has it from here on */
    struct v8_exits exits;
    struct v8_proof proof;

    /* For bodies.c. */
    uint64_t found_ns, checked_ns; /* it was there from the one to the other */
    uint64_t closure;              /* the latest that is known to have run it */
    bool is_gone;
};

/* Bytecode does not refer to its function, so the caller names the one that it suspects. */
bool v8_body_read_bytecode(struct v8_heap *heap, uint64_t bytecode, uint64_t shared,
                           struct v8_body *out);
/* `holder` is the object that has the instructions. `shared` is needed for baseline code only. */
bool v8_body_read_code(struct v8_heap *heap, uint64_t holder, uint64_t shared, struct v8_body *out);
/* The nearest holder of instructions that starts before `address`, or 0. */
uint64_t v8_body_find_holder(struct v8_heap *heap, uint64_t address);
