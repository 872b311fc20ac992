/* Renders a profile. Nothing here touches a process; a failed write shows in the stream's flag. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* The report of the tool that wrote the profile. */
void report_text(const struct profile *profile, FILE *stream);

/* Each tool's own layout. */
void report_sample(const struct profile *profile, FILE *stream);
void report_dappprof(const struct profile *profile, FILE *stream);
void report_perfcnt(const struct profile *profile, FILE *stream);
void report_dprof(const struct profile *profile, FILE *stream);
void report_dcpid(const struct profile *profile, FILE *stream);

/* The ten heaviest functions of a `sample` profile, running and waiting apart. */
void report_sample_summary(const struct profile *profile, FILE *stream);
