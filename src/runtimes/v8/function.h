/* A function as its source has it, which V8 calls a SharedFunctionInfo. Its closures share it. */
#pragma once

#include "runtimes/v8/script.h"

struct v8_function {
    uint32_t id;     /* the host's */
    uint32_t number; /* within its script */
    const struct v8_script *script;
    uint32_t first_line;
    uint64_t shared; /* the value that referred to it */
    struct v8_proof proof;
};

/* NULL if `value` refers to none, or to one without a script. */
const struct v8_function *v8_function_find(struct v8_heap *heap, uint64_t value);

/* True also if it has moved between the two findings. Either may be NULL. */
static inline bool v8_function_is_same(const struct v8_function *a, const struct v8_function *b)
{
    return a && b && a->script == b->script && a->number == b->number;
}
