/* The layouts of a profile that `heap_profile_is`. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

#include <stdio.h>

struct heap_layout {
    bool has_limit;   /* else each part has its usual number of rows */
    size_t most_rows; /* 0 for all */
    bool full_names;
};

/* The totals, and the sites of what is still held, was held at the peak, and was allocated. */
void report_heap_sites(const struct profile *profile, const struct heap_layout *layout,
                       FILE *stream);
void report_heap_processes(const struct profile *profile, FILE *stream);
/* Chrome's trace events: counters of the heap by site, and of resident memory. It needs steps. */
void report_heap_trace(const struct profile *profile, FILE *stream);
/* The field "heap" of the JSON report. */
void json_heap(struct json *json, const struct profile *profile);
