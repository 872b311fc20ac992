/* The Maglev of Node.js 24 makes no table of positions. The places of its calls, and the inlined
 * functions that they are in, can still be told from what it leaves for the deoptimizer. */
#pragma once

#include "runtimes/v8/exits.h"
#include "runtimes/v8/function.h"
#include "runtimes/v8/positions.h"

struct v8_inlined_call {
    const struct v8_function *callee; /* NULL if it could not be read */
    struct v8_source_place site;
};

struct v8_call_places {
    struct v8_positions positions; /* only the last byte of a call has a place */
    VECTOR(struct v8_inlined_call) calls;
};

/* `translations` and `literals` are arrays in the data of `function`'s code. False
 * if it has calls and none can be read, as when a collection has freed their tables. */
bool v8_call_places_read(struct v8_heap *heap, const struct v8_function *function,
                         const struct v8_exits *exits, uint64_t translations, uint64_t literals,
                         struct v8_call_places *out);
