/* Writes JSON as it goes, placing the commas. Strings are escaped as in every other report, and
 * are also safe inside an HTML script element. In every call `key` is NULL within an array. */
#pragma once

#include "profile/profile.h"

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

/* An object with one member for each label. */
void json_labels(struct json *json, const char *key, const struct profile_labels *labels);
/* An array of {name, unit, total}. */
void json_value_types(struct json *json, const char *key, const struct profile *profile);
/* An array of [key, value]. */
void json_properties(struct json *json, const char *key, const struct profile *profile);
