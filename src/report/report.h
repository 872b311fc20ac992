/* Renders a profile. Nothing here touches a process; a failed write shows in the stream's flag. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* The report of the tool that wrote the profile. */
void report_text(const struct profile *profile, FILE *stream);

/* Each tool's own layout. */
void report_sample(const struct profile *profile, FILE *stream);
void report_dappprof(const struct profile *profile, FILE *stream);
void report_dapptrace(const struct profile *profile, FILE *stream);
void report_perfcnt(const struct profile *profile, FILE *stream);
void report_dprof(const struct profile *profile, FILE *stream);
void report_dcpid(const struct profile *profile, FILE *stream);
void report_heap(const struct profile *profile, FILE *stream);

/* What stands out in a `sample` profile, and its ten heaviest functions, running and waiting apart.
 */
void report_sample_summary(const struct profile *profile, FILE *stream);

/* Layouts for any profile, another profiler's too. */
enum { REPORT_USUAL_ROWS = 30 };
/* The functions by their own value: `most_rows` of them, or all if that is 0. */
void report_top(const struct profile *profile, size_t column, size_t most_rows, FILE *stream);
/* "thread;outer;...;leaf COUNT", a line for each stack. */
void report_folded(const struct profile *profile, size_t column, FILE *stream);
/* Everything but addresses; docs/report.md gives the fields. */
void report_json(const struct profile *profile, FILE *stream);
/* What was waited for, by whom, and who was in the way: `most_rows` things, or all if that is 0. */
void report_waits(const struct profile *profile, size_t most_rows, FILE *stream);
/* These two need a timeline. The second writes Chrome's trace events. */
void report_processes(const struct profile *profile, FILE *stream);
void report_trace(const struct profile *profile, FILE *stream);

/* Whether the source files that a profile names are read, and where else than in profkit's own root
 * those of scripts are sought. */
struct source_access {
    bool is_allowed;
    const int *roots; /* directories */
    size_t root_count;
};

/* One page that needs no other file. */
void report_html(const struct profile *profile, const struct source_access *sources, FILE *stream);
