/* The lines of a text file, however it was saved: in UTF-8 or UTF-16, with or without a byte order
 * mark, and with any mix of line ends. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct text_line {
    const char *start; /* UTF-8, not NUL-terminated */
    size_t length;
    size_t number; /* from 1 */
    bool is_ended;
};

struct text_lines {
    const char *at, *end;
    const char *feed; /* the next line feed, or `end`; kept since a file may have none */
    size_t number;
    VECTOR(char) converted;
};

/* The bytes must outlive `lines`. */
void text_lines_init(struct text_lines *lines, const uint8_t *bytes, size_t size);
/* The line comes without the blanks at its end. */
bool text_lines_next(struct text_lines *lines, struct text_line *out);
void text_lines_deinit(struct text_lines *lines);
