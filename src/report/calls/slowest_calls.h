/* The sections `Slowest calls` and `Outliers`. */
#pragma once

#include "report/calls/call_rows.h"

#include <stdio.h>

/* The rows are in the order of the latency table. Without slow calls it writes nothing. */
void slowest_calls_write(const struct call_rows *rows, FILE *stream);
