/* Reading whole files, and descriptors that close with their scope. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <unistd.h>

/* Closes `*fd` unless it is negative, and sets it to -1. */
static inline void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#define AUTO_CLOSE CLEANUP(file_close)

/* Reads to the end, so it also suits pipes and /proc. More than `limit` bytes is an error (EFBIG).
 * The caller frees `*bytes`, which has a NUL after its `*size` bytes. `size` may be NULL. */
MUST_USE struct error *file_read(const char *path, size_t limit, char **bytes, size_t *size);
MUST_USE struct error *file_read_fd(int fd, size_t limit, char **bytes, size_t *size);
