/* What the reports of probed calls share. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* The function of a stack's innermost frame; 0 if it has none. */
uint32_t probe_leaf_function(const struct profile *profile, uint32_t stack);
/* The value of a sample in the column `name`; 0 if there is no such column. */
int64_t probe_sample_value(const struct profile *profile, size_t sample, const char *name);

/* An empty line, and how many of each `thing` got which probe and why. */
void probe_notes_write(const struct profile *profile, const char *thing, FILE *stream);
void probe_warnings_write(const struct profile *profile, FILE *stream);
