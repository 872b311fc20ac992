/* The events of a recording as the columns of a profile. Each has two: its samples, and the events
 * that they stand for. A clock's are `samples` and `cpu`, as in `sample --cpu`; those of
 * `page-faults` are `page_faults_samples` and `page_faults`. */
#pragma once

#include "profile/import/perf_header.h"
#include "profile/profile.h"

struct perf_columns {
    struct profile *profile;
    const struct perf_header *header;
    VECTOR(struct event_columns {
        bool is_counted; /* not so an event that only carries mappings and names */
        size_t samples;  /* the column; the events' column follows it */
        int64_t total;
    }) of_event;
};

/* Adds the columns. It needs `perf_columns_deinit` even after a failure. */
MUST_USE struct error *perf_columns_init(struct perf_columns *columns, struct profile *profile,
                                         const struct perf_header *header);
/* Counts one sample that stands for `amount` events. */
MUST_USE struct error *perf_columns_count(struct perf_columns *columns, size_t event,
                                          struct profile_sample sample, uint64_t amount);
/* Makes the first event that has samples the default, and names the others in a warning. */
void perf_columns_finish(const struct perf_columns *columns);
void perf_columns_deinit(struct perf_columns *columns);

/* The column of the event that perf calls `name`, with or without its modifiers; or NULL. */
const char *perf_columns_of_event(const struct profile *profile, const char *name);
