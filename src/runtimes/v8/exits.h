/* Optimized code ends in a row of exits to the deoptimizer. When V8 gives the code up, it moves the
 * return address of each of its frames to one of them. This finds the addresses that they had. */
#pragma once

#include "runtimes/v8/heap.h"

/* In the code's data, these words follow that of the inlined calls. */
enum { V8_EXITS_START = 1, V8_EAGER_EXIT_COUNT, V8_LAZY_EXIT_COUNT, V8_FIRST_EXIT };

struct v8_exit {
    uint32_t return_offset; /* of the call that it is for; 0 if there is none */
    uint32_t translation;   /* see translations.h */
};

struct v8_exits {
    uint32_t start; /* in the instructions, as all offsets here */
    uint32_t count;
    struct v8_exit *items;
};

/* `words` are those of the code's data from that of the inlined calls on. `end` is the address
 * after the instructions. */
bool v8_exits_read(struct v8_heap *heap, const struct v8_object *code, const uint64_t *words,
                   uint64_t end, struct v8_exits *out);
/* The old return address of a frame that now has that one, or 0. */
uint32_t v8_exits_find_return(const struct v8_exits *exits, uint64_t offset);
