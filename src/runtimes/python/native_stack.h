/* The native frames of one look, and which of them are the interpreter's. */
#pragma once

#include "runtimes/runtime.h"

struct python_range {
    uint64_t start, end;
};

/* Run-time addresses. */
struct python_code_map {
    struct python_range text;         /* of the file that holds the interpreter */
    struct python_range evaluator;    /* `_PyEval_EvalFrameDefault`, without its cold part */
    VECTOR(struct python_range) own;  /* rising; empty if all of the file is the interpreter's */
    struct python_range result_check; /* 3.10's evaluator calls it after unlinking its frame */
};

struct python_native_stack {
    const struct python_code_map *map;
    const struct runtime_sample *sample;
};

void python_code_map_init(struct python_code_map *map, const struct runtime_host *host);

bool python_native_is_own(const struct python_native_stack *stack, size_t index);
bool python_native_is_evaluator(const struct python_native_stack *stack, size_t index);
/* Whether the frame is the evaluator's and has called something, so that it must be running Python
 * frames. The last frame of a broken walk has no known extent, and does not count. */
bool python_native_runs_script(const struct python_native_stack *stack, size_t index);
/* Whether the frame is the innermost, and the evaluator has only just been entered. */
bool python_native_is_entering(const struct python_native_stack *stack, size_t index);
/* Finds the frame that has `address` among its variables, from `*index` outwards. Beyond the end of
 * a broken walk that is the number of frames. False if it is no frame of the interpreter's file. */
bool python_native_find(const struct python_native_stack *stack, uint64_t address, size_t *index);
