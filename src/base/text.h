/* Names from a target are any bytes. These keep them harmless and readable as text. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Bytes in the valid UTF-8 sequence that starts `text`, or 0 if there is none. */
size_t text_utf8_length(const char *text);

/* Writes `text` with `\xNN` for each byte of a control character, a line separator, a change of
 * writing direction or bad UTF-8, and for each ASCII character in `also` (which may be NULL).
 * Escaping twice changes nothing more. */
void text_write_escaped(FILE *stream, const char *text, const char *also);
/* The same, as a string that the caller frees. */
NEVER_NULL char *text_escaped(const char *text, const char *also);

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_base_name(const char *path);

/* For counts in messages: printf("%zu file%s", count, text_plural(count)). */
static inline const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}
