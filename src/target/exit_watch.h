/* Learns how a process ended that is not profkit's own child. From Linux 6.15 a descriptor for the
 * process tells. Before, only a zombie does, until its parent has waited for it. */
#pragma once

#include <sys/types.h>

/* For a process that still lives; -1 where the kernel would have nothing to tell. */
int exit_watch_open(pid_t pid);

enum exit_news { EXIT_KNOWN, EXIT_NOT_YET, EXIT_LOST };

/* `fd` may be -1. `*status` is as `wait` gives it. */
enum exit_news exit_watch_read(int fd, pid_t pid, int *status);
