/* The locks that a descriptor holds on its file, from its `fdinfo`. /proc/locks has them all, but
 * reading that holds up everybody who takes one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct file_lock {
    bool is_flock; /* the two families do not exclude each other */
    bool is_exclusive;
    uint64_t first, last; /* bytes */
};

/* Whether the text has a lock that keeps `wanted` waiting. */
bool file_locks_parse_conflict(const char *text, const struct file_lock *wanted);
/* The text for that call; NULL if the descriptor holds no lock. The caller frees it. */
char *file_locks_read(pid_t tid, int fd);
/* What the `struct flock` at that address asks for. If that cannot be told, or the address is 0, it
 * is a lock that only an exclusive one of the whole file conflicts with. */
struct file_lock file_locks_request(pid_t tid, int fd, uint64_t address);
