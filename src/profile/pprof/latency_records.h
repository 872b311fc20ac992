/* The latency in a saved profile. Like the timeline, it is a field that pprof does not define. Each
 * use of the field holds some of these, in which a row is a pprof sample without values:
 *
 *   1  the head: the number of samples, a checksum of their values, and `slowest_count`
 *   2  a histogram: its row, minimum, maximum, sum, 1 if it is estimated, its buckets, and 1 if it
 *      is spoiled. The buckets are packed numbers, each with two: its length less that of the one
 *      before, and its calls.
 *   3  a slow call: its row, start, length, 1 if it is unfinished, and 1 if it was left
 *
 * Times are in ns. */
#pragma once

#include "profile/pprof/own_fields.h"

void latency_records_write(const struct profile *profile, const struct own_field_writer *writer);
/* Call it once the samples of `file` are in the profile. */
MUST_USE struct error *latency_records_read(struct profile *profile, struct cursor file,
                                            const struct own_field_reader *reader);
