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

/* "name  (in image)", escaped. */
void format_function(const struct named_function *function, FILE *stream);
/* "Label:           text", escaped, as a line. */
void format_field(FILE *stream, const char *label, const char *format, ...) PRINTF_LIKE(3);
