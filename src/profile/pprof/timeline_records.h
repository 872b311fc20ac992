/* The timeline in a saved profile. It is a field that pprof does not define, so other readers skip
 * it, and a tool that rewrites the file drops it. Each use of the field holds some of these:
 *
 *   1  the head: the resolution in ns, the number of samples, and a checksum of their values
 *   2  one more row, as a pprof sample without values; the samples are the first rows
 *   3  events, as packed numbers; each has four: its start less that of the one before; its span,
 *      times 4, plus 1 if it is unbroken and 2 if it is left out; its amount less its span; and
 *      its row less that of the one before. Times are in microseconds, and the last two numbers
 *      are zigzag-coded.
 *   4  a process: pid, parent, start (zigzag), end + 1 or 0, status + 1, name, command, title
 *
 * A timeline of calls is the same in another field, but the times of its events are in nanoseconds.
 */
#pragma once

#include "profile/pprof/own_fields.h"

void timeline_records_write(const struct profile *profile, const struct own_field_writer *writer);

/* Call it once the samples of `file` are in the profile. */
MUST_USE struct error *timeline_records_read(struct profile *profile, struct cursor file,
                                             const struct own_field_reader *reader);
