/* A translation tells the deoptimizer which of the interpreter's frames one exit of optimized code
 * stands for, and where their values are. Only V8 13.6's form is known. There is no I/O here. */
#pragma once

#include "base/cursor.h"

enum { V8_MOST_TRANSLATED_FRAMES = 64 };

struct v8_translated_frame {
    int32_t literal; /* the function's index among the code's literals */
    int32_t bytecode_offset;
};

/* Reads the one at `start` in `table`. Returns its frames' number, or 0; the outermost is first. */
size_t v8_translation_read(struct cursor table, size_t start,
                           struct v8_translated_frame out[V8_MOST_TRANSLATED_FRAMES]);
