/* An epoch's profile as the files of a database: one for each image and label. */
#pragma once

#include "store/batch.h"

/* Gives `batch` the epoch's header, and the files in which something differs from `flushed`, which
 * holds the values of the profile's first `flushed_count` samples as they were last written. Only
 * the first `columns` are stored. */
void epoch_files_encode(const struct profile *profile, size_t columns, const int64_t *flushed,
                        size_t flushed_count, struct batch *batch);
/* The header alone. */
void epoch_files_encode_header(const struct profile *profile, size_t columns, struct batch *batch);
/* Reads one, and checks it. The error does not name the file. */
MUST_USE struct error *epoch_file_read(int directory, const char *name, struct profile **out);
/* Each file has its epoch's header as of the flush that wrote it. Replaces `*header` (which may be
 * NULL) by a copy of the file's, without samples, if that is newer. */
void epoch_file_keep_newer_header(struct profile **header, const struct profile *file);
