/* The memory in a target that holds one module's stubs, and the patching of that module's code.
 *
 *     header | detour | runtime and stubs | journal
 *
 * The journal lists every write to the module with the bytes before and after. So probes can be
 * taken out with nothing but the target at hand: in a forked child, or by a later run if profkit
 * was killed. Regions are never unmapped, since a thread may still be in one; they are reused. */
#pragma once

#include "image/dynamic.h"
#include "probe/plan/patch.h"
#include "target/ptrace/inject.h"

struct region {
    uint64_t address, size;
    bool is_in_use;
};

struct region_list {
    struct region *items;
    size_t count, capacity;
};

struct address_span {
    uint64_t start, end;
    bool is_main_stack, is_shared;
};

/* The mappings of a process, rising. */
struct memory_layout {
    VECTOR(struct address_span) spans;
    struct address_span counters; /* of this run or an earlier one; may be empty */
    struct address_list anonymous_code;
};

void memory_layout_read(pid_t tid, struct memory_layout *layout);
void memory_layout_deinit(struct memory_layout *layout);
/* NULL if nothing is mapped there. */
const struct address_span *memory_layout_find(const struct memory_layout *layout, uint64_t address);

/* Appends the regions that earlier runs have left. Those in use still have their probes in. */
void regions_find(const struct injector *injector, const struct memory_layout *layout,
                  struct region_list *out);

/* Whether a region begins there, in a process that may be running. */
bool region_is_at(pid_t tid, uint64_t address);

uint64_t region_size_for(const struct patch *patch);
uint64_t region_detour(const struct region *region);
uint64_t region_stubs(const struct region *region);

/* Takes an unused region within reach of all of `near`, or maps a new one. Gives its index. */
MUST_USE struct error *regions_take(const struct injector *injector, struct memory_layout *layout,
                                    struct region_list *regions, struct address_span near,
                                    uint64_t size, size_t *index);

/* Writes the stubs and the journal, if the module's code is what the patch expects. */
MUST_USE struct error *region_fill(const struct injector *injector, const struct region *region,
                                   const struct patch *patch);
/* Empty if the region is not in use or not there. */
void region_read_journal(const struct injector *injector, const struct region *region,
                         struct write_list *out);
void region_retire(const struct injector *injector, struct region *region);

/* No thread may be inside the bytes that change. Undoing leaves what others have changed since. */
bool writes_apply(const struct injector *injector, const struct write_list *writes);
void writes_undo(const struct injector *injector, const struct write_list *writes);
