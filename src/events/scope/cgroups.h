/* Control groups, in the hierarchy that perf uses. A path is as /proc/PID/cgroup shows it. */
#pragma once

#include "base/map.h"
#include "base/string_pool.h"

#include <sys/types.h>

/* Opens a cgroup's directory, given as such or by its path in the hierarchy. */
MUST_USE struct error *cgroup_open(const char *path, int *fd);

/* All zeroes is an empty cache. */
struct cgroup_names {
    struct map by_id;
    struct string_pool paths;
};

/* The path of the cgroup that perf calls `id`, in which process `pid` was seen; with `id` 0, of the
 * process's present one. "" if unknown. */
const char *cgroup_names_find(struct cgroup_names *names, uint64_t id, pid_t pid);
/* Learns of a new cgroup from the kernel, so that it has a name even if it is soon gone. */
void cgroup_names_add(struct cgroup_names *names, uint64_t id, const char *path);
/* Leaves an empty cache. */
void cgroup_names_deinit(struct cgroup_names *names);
