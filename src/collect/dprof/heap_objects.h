/* Names the heap addresses of dprof's samples by the line that allocated their block.
 *
 * A sample waits twice. Its block is known once the probes' news has caught up with it. That
 * block's line is looked up only after the run, since reading DWARF would hold up the sampling;
 * until then equal samples are added together. */
#pragma once

#include "base/id_table.h"
#include "collect/dprof/block_history.h"
#include "collect/dprof/false_sharing.h"
#include "profile/heap/frames.h"

struct waiting_sample {
    struct data_sample sample;
    uint64_t time_ns;
    bool may_share; /* its process has several threads */
};

/* All zeroes but the first two is a new one. */
struct heap_objects {
    struct data_tally *tally;
    struct sharing_watch *sharing;
    struct block_history history;
    VECTOR(struct waiting_sample) waiting;
    VECTOR(struct data_sample) unnamed;
    struct id_table unnamed_index;
    struct heap_frames sites; /* the stacks of the history, once they have names */
};

/* In place of adding a sample with an address to the tally and to the watch for sharing. */
void heap_objects_add(struct heap_objects *objects, struct waiting_sample sample);
/* Passes on those whose blocks are known by now. No sample from before `horizon_ns` is to come. */
void heap_objects_settle(struct heap_objects *objects, uint64_t horizon_ns);
/* Passes on all that are left. `sites` must last until the last call of `heap_objects_name`. */
void heap_objects_finish(struct heap_objects *objects, const struct profile *sites);
/* Gives its name to an object that has been found to be a block; any other stays as it is. */
void heap_objects_name(const struct heap_objects *objects, struct data_object *object);
void heap_objects_deinit(struct heap_objects *objects);
