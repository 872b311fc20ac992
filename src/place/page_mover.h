/* Moves a process's pages to the nodes that a placement names, from outside the process. Only pages
 * that exist can be moved, so the caller sweeps again from time to time. */
#pragma once

#include "place/nodes.h"
#include "place/placement.h"

/* All zeroes but the first two is a new mover. */
struct page_mover {
    const struct placement *placement;
    const struct nodes *nodes;
    struct map failures; /* a process's stretch of addresses -> sweeps in which it would not move */
    uint64_t moved, stuck; /* pages */
    bool has_met_range;    /* some range was mapped */
    int errnum;            /* the last refusal by the kernel, or 0 */
};

/* `tid` is any live thread of process `pid`. */
void page_mover_sweep(struct page_mover *mover, pid_t pid, pid_t tid);
void page_mover_deinit(struct page_mover *mover);
