/* Reading whole files, files without a name, and descriptors that close with their scope. */
#pragma once

#include "base/error.h"
#include "base/intake.h"
#include "base/memory.h"

#include <stdbool.h>
#include <sys/types.h>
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
MUST_USE struct error *file_read_checked(int fd, size_t limit, const struct intake_check *check,
                                         char **bytes, size_t *size);

/* A new file that leaves nothing behind if profkit is killed before `file_link` names it. Not every
 * file system has them: failure is -1. Paths are relative to `parent`, as for `openat`. */
int file_open_unnamed(int parent, const char *directory, mode_t mode);
/* Replaces nothing. False sets errno. */
bool file_link(int fd, int parent, const char *name);

/* Opens a regular file for reading, or gives -1. `path` is resolved with the directory `root` as
 * "/", since a container's absolute links point into the container; AT_FDCWD resolves it as usual.
 * The path may come from a target: a device is not opened, as merely that can set it going. */
int file_open_regular(int root, const char *path);
/* The same, but root has only the rights of that user and group for it. */
int file_open_regular_as(int root, const char *path, uid_t user, gid_t group);
