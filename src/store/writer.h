/* The one writer of a database. It works on a thread of its own, so that a slow or full disk never
 * holds up sampling. What it cannot write it keeps, up to a bound, and tries again with each later
 * batch. */
#pragma once

#include "store/batch.h"

struct writer_options {
    const char *database;
    mode_t file_mode;
    int64_t max_age; /* as in struct retention */
    uint64_t max_size;
};

struct writer_status {
    uint64_t failures;
    uint64_t waiting_files; /* not yet written */
    uint64_t dropped_files; /* never to be written */
    uint64_t removed_epochs;
    char last_error[512]; /* "" once a write has succeeded again */
};

struct writer;

/* Makes the database if it is missing, and locks it. */
MUST_USE struct error *writer_create(const struct writer_options *options, struct writer **out);
/* Waits for the batches in hand. */
void writer_destroy(struct writer *writer);
/* Takes the batch's files. A file replaces any of its name that still waits. */
void writer_submit(struct writer *writer, struct batch *batch);
/* Waits for the batches in hand, and fails if anything remains unwritten. */
MUST_USE struct error *writer_settle(struct writer *writer);
struct writer_status writer_status(struct writer *writer);
