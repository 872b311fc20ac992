/* Folded stacks, the text that flame graph tools exchange: a line is `outer;...;leaf COUNT`. */
#pragma once

#include "profile/profile.h"

enum { FOLDED_LONGEST_LINE = 1 << 24 };

/* The column of a file with fractions among its counts, which are multiplied to fit. */
#define VALUE_MILLIONTHS "millionths"

/* Judges by the first line that is neither blank nor a comment. Unless the bytes are the whole
 * input, text that has not yet ended such a line passes too. */
bool folded_is_likely(const uint8_t *bytes, size_t size, bool is_whole);
/* The caller destroys `*out`. */
MUST_USE struct error *folded_decode(const uint8_t *bytes, size_t size, struct profile **out);
