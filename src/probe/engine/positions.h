/* The places at which held threads will go on: their registers, and their signal frames. */
#pragma once

#include "probe/engine/region.h"

struct position {
    struct tracee *thread;
    uint64_t pc;
    uint64_t stored_at; /* in a signal frame; 0 for the register */
};

struct position_list {
    struct position *items;
    size_t count, capacity;
};

void positions_collect(const struct memory_layout *layout, struct tracee *thread,
                       struct position_list *out);
/* Moves those that the list names. */
void positions_divert(const struct injector *injector, struct position_list *positions,
                      const struct diversion_list *diversions);

/* Takes back some of the writes of a region. */
void positions_undo(const struct injector *injector, struct position_list *positions,
                    const struct region *region, const struct write_list *writes);
/* Takes the probes of a region out of the code. */
void positions_unpatch(const struct injector *injector, struct position_list *positions,
                       struct region *region);
