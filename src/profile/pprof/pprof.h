/* The saved format: gzip-compressed pprof. docs/format.md describes what profkit puts in it. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

enum {
    PPROF_FORMAT_VERSION = 1,
    /* What a file may hold. They bound the memory that a small hostile file can ask for. */
    PPROF_MOST_BYTES = 1 << 30,   /* uncompressed */
    PPROF_MOST_RECORDS = 1 << 24, /* each of samples, locations, functions, mappings and strings */
    PPROF_MOST_OTHER_RECORDS = 1 << 14, /* of unknown fields, or of one that does not repeat */
    PPROF_MOST_RECORD_BYTES = 1 << 24,  /* in one that is neither a string nor the comments */
    PPROF_MOST_FRAMES = 1 << 25,        /* in the tree of all stacks, inlined calls included */
    PPROF_MOST_DEPTH = 1 << 20,         /* addresses in one stack */
    PPROF_MOST_VALUE_TYPES = 64,
    PPROF_MOST_VALUES = 1 << 26,  /* samples times value types */
    PPROF_MOST_TEXT_FACTOR = 256, /* all uses of strings, over the size; 256 MiB always pass */
    PPROF_MOST_LABELS = 64,       /* on one sample */
};

/* Serialises `profile`, uncompressed, with its main mapping first. The caller frees `*bytes`. */
void pprof_encode(const struct profile *profile, uint8_t **bytes, size_t *size);
/* The same, compressed. The caller frees the result. */
NEVER_NULL uint8_t *pprof_compress(const struct profile *profile, size_t *size);
/* Writes it compressed. A failure shows in the stream's error flag. */
void pprof_write(const struct profile *profile, FILE *stream);

/* These take compressed or plain pprof from any tool. The caller destroys `*out`. Mappings and
 * locations keep their ids; stacks and label sets get new ones. */
MUST_USE struct error *pprof_decode(const uint8_t *bytes, size_t size, struct profile **out);
MUST_USE struct error *pprof_read(const char *path, struct profile **out);
MUST_USE struct error *pprof_read_fd(int fd, struct profile **out);
