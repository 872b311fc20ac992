/* One input of `report` or `diff`, in whichever format its first bytes show: pprof, perf.data or
 * folded stacks, each plain or under gzip. The caller destroys `*out`. */
#pragma once

#include "profile/profile.h"

/* `fd` may be a pipe. */
MUST_USE struct error *input_file_read(int fd, struct profile **out);

/* `perf record` writes a directory when given --threads or --kcore. */
bool input_file_is_perf_directory(const char *path);
MUST_USE struct error *input_file_read_perf_directory(const char *path, struct profile **out);
/* Whether the path is a file that `perf record` wrote, alone or in such a directory. */
bool input_file_is_perf(const char *path);
