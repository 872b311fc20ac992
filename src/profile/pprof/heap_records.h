/* The heap over time and its processes in a saved profile. Like the timeline, they are a field that
 * pprof does not define. Each use of the field holds some of these:
 *
 *   1  the head: the number of samples, and a checksum of their values
 *   2  a step: its end, the most that was held in it, and resident memory, total and anonymous
 *   3  changes in the last step, as packed numbers. Each has five: the index of its sample, and the
 *      objects and bytes allocated and the objects and bytes held, which are zigzag-encoded.
 *   4  a process: pid, parent, the strings name, command, allocator and ending, start, end, 1 if it
 *      has earlier blocks, its heap's peak, resident memory (total and anonymous) at first and at
 *      last, and the peak of that
 *
 * Times are in ns. */
#pragma once

#include "profile/pprof/own_fields.h"

void heap_records_write(const struct profile *profile, const struct own_field_writer *writer);
/* Call it once the samples of `file` are in the profile. */
MUST_USE struct error *heap_records_read(struct profile *profile, struct cursor file,
                                         const struct own_field_reader *reader);
