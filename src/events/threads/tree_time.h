/* The CPU time that the kernel counts for the target's whole tree, to check the samples against.
 * An attached target takes its count with it when it ends, so that is read now and then. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sampler;

struct tree_time {
    uint64_t at_start_ns, latest_ns;
    uint64_t of_threads_ns; /* `sampler.cpu_of_threads_ns` at the latest reading; UINT64_MAX after
                               the last */
    uint64_t next_reading_ns;
    bool has_children;
};

void tree_time_begin(struct sampler *sampler);
/* Reads the count if that is due, or with `now_ns` at UINT64_MAX. */
void tree_time_read(struct sampler *sampler, uint64_t now_ns);
/* Since the beginning; ask once the threads' accounts are closed. */
uint64_t tree_time_total(const struct sampler *sampler);
