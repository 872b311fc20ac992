/* V8's strings: flat, joined, cut from another, or kept outside the heap. */
#pragma once

#include "runtimes/v8/heap.h"

/* In UTF-16 code units, as all positions are. */
uint32_t v8_string_length(const struct v8_heap *heap, const struct v8_object *string);
bool v8_string_read(struct v8_heap *heap, const struct v8_object *string, uint32_t start,
                    uint32_t count, uint16_t *out);
/* As UTF-8, cut to what fits. A value that is no string gives "". False if it cannot be read. */
bool v8_string_text(struct v8_heap *heap, uint64_t value, char out[RUNTIME_LONGEST_NAME]);
