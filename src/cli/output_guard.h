/* Keeps an output from costing the user another file. Files are compared by identity, so another
 * spelling or a link makes no difference. */
#pragma once

#include "base/output_file.h"

/* What a run uses. Any part may be zero. */
struct files_in_use {
    char *const *command;      /* to be launched; NULL-terminated */
    pid_t pid;                 /* to be attached to */
    const char *const *others; /* profkit's own; a NULL among them is skipped */
    size_t other_count;
};

/* Opens `path` as `output_file_open` does, unless it is a program, a file of a database or in use.
 * If a command only may come to make that file, the output will give way to it. */
MUST_USE struct error *output_guard_open(const char *path, mode_t mode,
                                         const struct files_in_use *in_use,
                                         struct output_file *out);
/* Fails if both are open, and are one file. */
MUST_USE struct error *output_guard_check_pair(const struct output_file *a,
                                               const struct output_file *b);
