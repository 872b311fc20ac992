/* A script's file, and where its lines start. V8 itself counts them only for a stack trace, so they
 * are counted here, from the source text in the target. */
#pragma once

#include "runtimes/v8/heap.h"

struct v8_script {
    const char *file; /* "" for code from `eval` */
    uint32_t length;
    int32_t line_offset;
    uint32_t line_count; /* 0 if the source is not to be had */
    const uint32_t *line_starts;
};

/* NULL if it cannot be read. A script that has moved gives the same pointer again. */
const struct v8_script *v8_script_find(struct v8_heap *heap, const struct v8_object *script);
/* 0 if it is not known. */
uint32_t v8_script_line(const struct v8_script *script, int64_t position);
