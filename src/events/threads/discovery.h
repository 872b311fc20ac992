/* Finds new threads and processes without perf: by the ids that the kernel has given out since the
 * last time, and now and then by listing them all. */
#pragma once

#include "events/threads/run_state.h"

struct discovery {
    int last_id_fd;
    pid_t last_id;
    struct pid_list unborn; /* ids that were taken, but not yet in /proc */
    bool has_missed_ids;
    uint64_t rescanned_ns, rescan_cost_ns;
};

/* Adds the target and its descendants to the tree. */
void discovery_init(struct discovery *discovery, struct sampler *sampler);
void discovery_deinit(struct discovery *discovery);
void discovery_step(struct discovery *discovery, struct sampler *sampler, uint64_t now_ns);
