/* What the layouts of report/dcpi/dcpi.h share: counts by row, and the lines round a table. */
#pragma once

#include "image/image.h"
#include "report/dcpi/dcpi.h"

struct tally_row {
    const char *image;                       /* a path */
    const char *procedure;                   /* "" in a tally by image */
    const struct profile_location *location; /* of one of the row's samples */
    uint64_t address;                        /* a file address; 0 unless by instruction */
    int64_t *values;                         /* as the profile's */
    int64_t weight;                          /* by which the rows are ordered */
};

/* Images and procedures are told apart by name, so that all builds add up; instructions are not. */
struct tally {
    VECTOR(struct tally_row) rows; /* falling by weight */
    struct arena arena;
    struct string_pool names;
};

void tally_init(struct tally *tally, const struct profile *profile, enum ranking_key key,
                size_t weight_column);
void tally_deinit(struct tally *tally);

const char *dcpi_procedure_name(const struct profile *profile,
                                const struct profile_location *location);

struct epoch_span {
    char name[32];
    int64_t start_ns, duration_ns;
};

struct epoch_spans {
    struct epoch_span *items;
    size_t count, capacity;
};

/* The caller frees the items. */
struct epoch_spans dcpi_spans(const struct profile *profile);
/* Which epochs, and how long, without an end of line. */
void dcpi_write_coverage(const struct profile *profile, FILE *stream);
/* Losses and warnings, after an empty line; nothing if there are none. */
void dcpi_write_notes(const struct profile *profile, FILE *stream);
/* The width of a column that holds this event's counts. */
int dcpi_count_width(const struct profile *profile, const struct profile_event *event);
/* Escapes `text`, and pads it to `width`. */
void dcpi_write_padded(FILE *stream, const char *text, size_t width);
/* The very build that was sampled, from `other_path` (which may be NULL) or its own; else NULL. */
struct image *dcpi_open_image(const struct profile_mapping *mapping, const char *other_path);
