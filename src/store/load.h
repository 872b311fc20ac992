/* Reads a database, or a selection of it, as one profile. Any number of readers may do so while
 * dcpid writes. profile/epoch_keys.h names what the profile holds. */
#pragma once

#include "profile/profile.h"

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

/* The profile's duration is the sum of the epochs'. A damaged file is skipped, named in a warning
 * and counted in PROPERTY_DAMAGED: report the rest, then exit with a failing status. Selecting no
 * epoch is an error; selecting no sample is not. The caller destroys `*out`. */
MUST_USE struct error *store_load(const char *database, const struct store_selection *selection,
                                  struct profile **out);
/* The same for saved profiles of any tool, in full detail. A file that belongs to no epoch counts
 * as one of its own. */
MUST_USE struct error *store_load_files(const char *const *paths, size_t count,
                                        const struct store_selection *selection,
                                        struct profile **out);
