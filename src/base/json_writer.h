/* Writes JSON as it goes, placing the commas. Strings are escaped as in base/text.h, and
 * are also safe inside an HTML script element. In every call `key` is NULL within an array. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *stream;
    bool needs_comma;
};

/* `bracket` is one of { [ and of } ]. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_text(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, int64_t value);
/* null if it is not finite. */
void json_real(struct json *json, const char *key, double value);
void json_boolean(struct json *json, const char *key, bool value);
