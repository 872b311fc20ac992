/* Which part of a database to read, and in how much detail. */
#pragma once

#include <stddef.h>

enum store_detail {
    STORE_STACKS, /* everything: addresses, lines and call stacks */
    /* One frame a sample, and one location a procedure. It comes from the epochs' summaries, so it
     * is far quicker and smaller. */
    STORE_PROCEDURES,
};

enum store_labels {
    STORE_ALL_LABELS,
    STORE_EPOCH_LABEL, /* samples that differ only in other labels are added up */
    STORE_NO_LABELS,
};

/* All zeroes selects everything. */
struct store_selection {
    const char *const *epochs; /* each a NAME, "latest", "all" or FROM..TO */
    size_t epoch_count;
    const char *const *images; /* each an IMAGE or IMAGE@BUILDID, for the innermost frame */
    size_t image_count;
    const char *label, *process, *host;
    const char *cgroup; /* with those below it */
    enum store_detail detail;
    enum store_labels labels;
};
