/* The summary of one host's epoch: its counts by procedure, in one file that is quick to read.
 * It is only a cache. It holds a fingerprint of the profiles' names, sizes and times, and one that
 * is missing, damaged or out of date is made again from them.
 *
 * The file is gzip of the following, where numbers are LEB128, strings end in NUL, and a list or a
 * blob starts with its length:
 *
 *     summary:   SUMMARY_MAGIC  fingerprint  blob(the epoch's header, as pprof)  block...
 *     block:     file_name  image  blob(list(name unit)  list(list(key text))  procedure...)
 *     image:     path build_id content_hash kind start limit offset bias text_start size modified
 *     procedure: name  start  [file  first_line]  list(label_set  value...)
 *
 * Only the procedures of a script's image have the two in brackets (profile/scripts.h).
 */
#pragma once

#include "base/cursor.h"
#include "store/database.h"

#define SUMMARY_MAGIC "profkit summary 1"

struct summary {
    uint8_t *bytes; /* not compressed */
    size_t size;
    struct profile *header; /* without samples */
    struct cursor blocks;
};

struct summary_block {
    const char *file_name;
    struct profile_mapping image;
    struct cursor counts;
};

/* Told of each profile that cannot be read; it destroys the error. */
typedef void summary_damage_handler(void *context, const char *name, struct error *error);

/* Lists the profiles in a host's directory. False sets errno. */
bool summary_list_files(int directory, struct directory_listing *out);
/* False if there is no summary that is true to `files`. */
bool summary_read(int directory, const struct directory_listing *files, struct summary *out);
/* Returns whether every file could be read. */
bool summary_build(int directory, const struct directory_listing *files,
                   summary_damage_handler *on_damage, void *context, struct summary *out);
/* A failure costs only time, so it is not reported. */
void summary_save(int directory, mode_t mode, const struct summary *summary);
/* Builds and saves one. The times are for an epoch without files,
 * where a reader of version 1 looks for them. */
void summary_write(int directory, mode_t mode, int64_t time_ns, int64_t duration_ns);
void summary_deinit(struct summary *summary);

/* Takes the next block off `blocks`. False at the end. */
bool summary_next_block(struct cursor *blocks, struct summary_block *out);
