/* A plan as bytes: the stubs, and the writes to the image. It touches no process. */
#pragma once

#include "arch/arch.h"
#include "probe/plan/plan.h"
#include "probe/runtime/runtime.h"

/* Done in this order, and undone in the reverse, the code is valid after every single write. */
enum patch_step { STEP_JUMPS, STEP_SLOTS, STEP_HOPS, STEP_COUNT };

struct patch_write {
    uint64_t address;
    uint8_t before[LONGEST_PATCH], after[LONGEST_PATCH];
    uint32_t stub; /* where it leads, from the start of the stubs */
    uint16_t size;
    uint16_t step; /* an enum patch_step */
};

struct write_list {
    struct patch_write *items;
    size_t count, capacity;
};

/* A thread that is about to run `from` can run `to` instead. */
struct diversion {
    uint64_t from, to;
};

struct diversion_list {
    struct diversion *items;
    size_t count, capacity;
};

struct patch {
    struct stub_writer stubs;         /* the runtime comes first */
    struct write_list writes;         /* rising */
    struct diversion_list diversions; /* from inside windows; rising */
    struct diversion_list origins;    /* from moved instructions to where they were; rising */
    VECTOR(struct window) windows;
    VECTOR(uint32_t) outward; /* where the distances from the stubs to the module end */
    const struct runtime_routines *routines;
};

/* With file addresses, and the stubs at an arbitrary one. */
void patch_build(const struct plan *plan, const struct runtime_routines *routines,
                 struct patch *out);
/* A copy for one process, which is quick to make and has no origins or windows.
 * `stubs.is_out_of_reach` tells if it failed. */
void patch_place(const struct patch *built, uint64_t bias, uint64_t stubs_address,
                 struct patch *out);
void patch_deinit(struct patch *patch);

/* NULL if no instruction moves from that file address. */
const struct window *patch_window_with(const struct patch *patch, uint64_t address);

/* Where a thread at `address` must go on instead, or 0. */
uint64_t diversion_find(const struct diversion_list *list, uint64_t address);
