/* The ids under which threads stand in the profile. The threads of a repeated command take those of
 * the first run, in their order of creation. */
#pragma once

#include "target/process_tree.h"

struct identity {
    pid_t pid, tid;
};

struct identities {
    bool is_repeated;
    uint32_t first_ordinal;        /* of this run */
    VECTOR(struct identity) known; /* of the first run that had so many threads */
};

struct identity identities_of(struct identities *identities, const struct thread *thread);

/* From 0 in each run. */
static inline uint32_t identities_place(const struct identities *identities,
                                        const struct thread *thread)
{
    return thread->ordinal - identities->first_ordinal;
}
