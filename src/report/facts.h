/* What a reader must know of how a profile was taken and of what it lacks, in words. */
#pragma once

#include "profile/profile.h"
#include "report/fact_list.h"

#include <stdio.h>

/* Appends the duration, runs, source, stops, books, losses, incomplete stacks, filter and warnings.
 */
void facts_collect(struct facts *facts, const struct profile *profile);
/* The last of those alone. */
void facts_add_warnings(struct facts *facts, const struct profile *profile);
/* Writes the caveats among them, a line each. */
void facts_write_caveats(const struct profile *profile, FILE *stream);

/* "2026-05-19 17:24:03.120 +0100", in the time zone of the profiled machine. The caller frees it.
 */
NEVER_NULL char *facts_time(const struct profile *profile, int64_t time_ns);
/* What was profiled: the process, else the host, else the executable. */
const char *facts_subject(const struct profile *profile);
/* Whether time off a CPU was recorded, so that none of it means that nothing waited. */
bool facts_have_waits(const struct profile *profile);
