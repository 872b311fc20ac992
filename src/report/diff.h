/* Renders a comparison. */
#pragma once

#include "profile/diff/compare.h"
#include "report/facts.h"

#include <stdio.h>

struct diff_report {
    const struct comparison *comparison;
    const char *titles[SIDE_COUNT];
    const struct facts *caveats; /* of the profiles themselves */
    bool has_limit;
    double limit;        /* percent */
    const char *refusal; /* why the gate cannot judge these runs, or NULL */
    size_t name_width;   /* in the text, longer names are shortened; 0 for no limit */
};

/* What was compared and how, and the caveats. */
void diff_collect_facts(const struct diff_report *report, struct facts *facts);
/* Without a limit, all passes. */
enum verdict diff_verdict(const struct diff_report *report);
bool diff_fails(const struct diff_report *report, const struct change *change);
const char *diff_standing_name(enum standing standing);
/* One sentence. The caller frees it. */
NEVER_NULL char *diff_conclusion(const struct diff_report *report);

/* The largest changes: `most_rows` of them, or all if that is 0, and any that fails the limit. */
void report_diff(const struct diff_report *report, size_t most_rows, FILE *stream);
void report_diff_json(const struct diff_report *report, size_t most_rows, FILE *stream);
void report_diff_html(const struct diff_report *report, FILE *stream);
