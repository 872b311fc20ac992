/* How reports write values and names for people. */
#pragma once

#include "profile/function_tree.h"

#include <stdio.h>

#define UNIT_NANOSECONDS "nanoseconds"

struct formatted {
    char text[32];
};

/* Times and sizes get a fitting unit and about three digits; counts stay whole. */
struct formatted format_value(double value, const char *unit);

static inline double format_percent(double part, double whole)
{
    return whole != 0 ? 100 * part / whole : 0;
}

/* "name  (in image)", escaped, with the name shortened to `width`, unless that is 0. */
void format_short_function(const struct named_function *function, size_t width, FILE *stream);
/* The two halves of that. */
void format_short_name(const char *name, size_t width, FILE *stream);
void format_image(const struct named_function *function, FILE *stream);
/* Its name, and its unit unless `format_value` shows that. The caller frees it. */
NEVER_NULL char *format_metric(const struct profile_value_type *type);
/* 0 unless the stream is a terminal. */
size_t format_terminal_width(FILE *stream);
/* "Label:           text", escaped, as a line. */
void format_field(FILE *stream, const char *label, const char *format, ...) PRINTF_LIKE(3);
