/* The layouts of dcpid's tools. They take a profile of any tool; see profile/events.h. */
#pragma once

#include "profile/events.h"

#include <stdio.h>

enum { IMAGE_STAMP_SIZE = 48 };

/* The `image` field of dcpicat: the file's time, and the start of its id. */
void report_image_stamp(int64_t modified, const char *id, char stamp[IMAGE_STAMP_SIZE]);
/* dcpicat. `*is_first` is true before the first profile of an output. */
void report_image_counts(const struct profile *profile, bool *is_first, FILE *stream);

enum ranking_key { BY_IMAGE, BY_PROCEDURE, BY_INSTRUCTION };

struct ranking_options {
    enum ranking_key key;
    const char *event;   /* that orders the rows; NULL for the first */
    double keep_percent; /* rows stop once they make up this much of it */
    uint64_t most_rows;
};

/* dcpiprof and dcpitopcounts. These fail only before they write. */
MUST_USE struct error *report_ranking(const struct profile *profile,
                                      const struct ranking_options *options, FILE *stream);
/* `dcpiprof -epochs`; it needs the epoch label. */
void report_epochs(const struct profile *profile, FILE *stream);
/* dcpilist. `binary` is a file that may be the image, or NULL. */
MUST_USE struct error *report_listing(const struct profile *profile, const char *procedure,
                                      const char *binary, FILE *stream);
/* dcpistats; it needs the epoch label. */
MUST_USE struct error *report_set_statistics(const struct profile *const *sets, size_t count,
                                             const struct ranking_options *options, FILE *stream);
