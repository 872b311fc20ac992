/* Adds dprof's samples to the profile, in the layout of profile/memory_keys.h. Naming a field may
 * mean reading DWARF, so samples wait in a queue of bounded size: a short run does none of that
 * work while the target is being sampled. */
#pragma once

#include "arch/arch.h"
#include "collect/dprof/data_objects.h"

struct data_sample {
    pid_t pid;
    uint32_t thread, location;
    uint32_t callers;          /* a stack; 0 unless the cache line is contended */
    const char *thread_name;   /* interned in the profile */
    const char *found;         /* one of FOUND_* */
    struct data_access access; /* without a direction if the sample has no address */
    struct data_object object;
    int64_t count;   /* for the columns of reads and writes */
    int64_t samples; /* for that of samples */
};

struct data_tally {
    struct profile *profile;
    uint64_t bucket_size, added;
    VECTOR(struct data_sample) queue;
    struct map field_indexes; /* image -> struct field_index */
};

/* Also gives the profile its columns. */
void data_tally_init(struct data_tally *tally, struct profile *profile, uint64_t bucket_size);
void data_tally_add(struct data_tally *tally, const struct data_sample *sample);
/* `use` lies within one cache line. */
void data_tally_add_shared(struct data_tally *tally, const struct data_sample *use,
                           int64_t interleavings);
/* Empties the queue into the profile, and frees the tally. */
void data_tally_finish(struct data_tally *tally);
