/* The tables of probed calls that have units. Each fills the rows anew. */
#pragma once

#include "report/calls/call_rows.h"

#include <stdio.h>

/* Whether it takes the place of the classic tables. */
bool latency_table_is_alone(const struct profile *profile);
void latency_table_write(struct call_rows *rows, FILE *stream);
/* The ten heaviest rows, for the person at a terminal. It writes nothing to anything else, or where
 * the latency table has said the same. */
void heaviest_table_write(struct call_rows *rows, const char *value_type, bool with_callees,
                          FILE *stream);
