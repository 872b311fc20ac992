/* All the mappings of one process, for naming data addresses. Samples arrive late, so a region that
 * has gone is kept until another takes its place.
 *
 * The kernel merges anonymous mappings that touch. The map keeps the edges that it saw before they
 * merged, so two large blocks from `malloc` stay two regions. */
#pragma once

#include "base/string_pool.h"
#include "target/proc.h"

enum region_kind {
    REGION_ANONYMOUS,
    REGION_INACCESSIBLE, /* anonymous too: a guard page or a reservation */
    REGION_NAMED,        /* by the kernel: "[heap]", "[stack]", "[vvar]" */
    REGION_FILE,
};

struct data_region {
    uint64_t start, end;
    uint64_t file_start; /* where offset 0 of its file would be */
    const char *path;
    enum region_kind kind;
    bool is_checked; /* /proc has been read since it was added */
    bool is_gone;
    uint32_t mark; /* the caller's; 0 in a new region */
};

/* All zeroes is an empty map. */
struct data_map {
    VECTOR(struct data_region) regions; /* rising, without overlap */
    struct string_pool paths;
};

void data_map_add(struct data_map *map, const struct proc_mapping *mapping);
/* Adds those of /proc/ID/maps. If that is gone or empty, nothing changes. */
void data_map_load(struct data_map *map, pid_t id);
/* Valid until the map changes. NULL if nothing was ever seen there. */
struct data_region *data_map_find(const struct data_map *map, uint64_t address);
void data_map_deinit(struct data_map *map);
