/* A file that appears whole or not at all. It is opened before a run, so that a path that cannot
 * be written is refused early, and gets its name only when committed. "-" is standard output;
 * devices, pipes and the files behind profkit's own descriptors are written in place. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

struct output_file {
    FILE *stream;    /* NULL when not open */
    char *path;      /* as the user gave it */
    char *final;     /* absolute and with links followed; NULL when written in place */
    char *temporary; /* NULL while the file has no name at all */
    struct stat old; /* of what it replaces or is written into; zeroes if there is nothing */
    bool gives_way;  /* to a file that takes its name meanwhile: it then becomes NAME.1 or so */
};

/* `mode` is for a new file and subject to the umask; a replaced file keeps its own. */
MUST_USE struct error *output_file_open(const char *path, mode_t mode, struct output_file *out);
/* Whether `path`, relative to the directory `parent`, is this file or would be, by any name. */
bool output_file_is_at(const struct output_file *file, int parent, const char *path);
/* Whether it was named as standard output or standard error. */
bool output_file_is_standard(const struct output_file *file);
/* Gives the file its name now, for others to read while it grows; it then stays in any case. One
 * that `gives_way` still waits for its commit, as does one that cannot be named. */
void output_file_publish(struct output_file *file);
/* Closes the file, whatever the result. */
MUST_USE struct error *output_file_commit(struct output_file *file);
/* Leaves no trace. Harmless on a zeroed or committed file, so it suits CLEANUP. */
void output_file_discard(struct output_file *file);
