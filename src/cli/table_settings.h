/* The options that shape the tables of `report` and `diff`. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

/* The value of --sort, which may be NULL. */
MUST_USE struct error *table_parse_sort(const char *text, bool *by_total);
/* A percentage of 0 or more, with or without its sign. NULL leaves `*out` as it is. */
MUST_USE struct error *table_parse_percent(const char *option, const char *text, double *out);
/* The room for a name in a row of a table, if `stream` is a terminal; else `otherwise`. */
size_t table_name_width(FILE *stream, size_t otherwise);
