/* What the reports of probed calls share. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* The value of a sample in the column `name`; 0 if there is no such column. */
int64_t probe_sample_value(const struct profile *profile, size_t sample, const char *name);

/* An empty line, and how many of each `thing` got which probe and why. */
void probe_notes_write(const struct profile *profile, const char *thing, FILE *stream);
void probe_warnings_write(const struct profile *profile, FILE *stream);
