/* The CPU time that the kernel counts for the target's whole tree, to check the samples against.
 * An attached target takes its count with it when it ends, so that is read now and then. */
#pragma once

#include "target/launch.h"

#include <stdint.h>

struct tree_time {
    pid_t pid;
    const struct launch *launch; /* or NULL */
    bool no_children;
    uint64_t at_start_ns, latest_ns;
    uint64_t of_threads_ns; /* at the latest reading; UINT64_MAX after the last */
    uint64_t next_reading_ns;
    bool has_children;
};

/* `of_threads_ns` is the sum of the counts of the threads that profkit has seen. */
void tree_time_begin(struct tree_time *time, pid_t pid, const struct launch *launch,
                     bool no_children);
/* Reads the count if that is due, or with `now_ns` at UINT64_MAX. */
void tree_time_read(struct tree_time *time, uint64_t now_ns, uint64_t of_threads_ns);
/* Since the beginning; ask once the threads' accounts are closed. */
uint64_t tree_time_total(const struct tree_time *time, uint64_t of_threads_ns);
