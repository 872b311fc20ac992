/* The names that a JIT compiler publishes in /tmp/perf-PID.map: lines of `START SIZE name`, the
 * numbers in hex. The file only grows, so a later line replaces what earlier ones said. */
#pragma once

#include "image/range_index.h"
#include "image/symbols.h"

#include <sys/types.h>

struct jit_process {
    pid_t pid;
    pid_t inner_pid;       /* in its own PID namespace */
    uid_t uid;             /* effective */
    int64_t start_time_ns; /* since 1970; 0 if unknown */
    bool has_own_clock;    /* it is in a time namespace */
};

/* All zeroes is an empty map. */
struct jit_map {
    char *text;
    struct range_index index; /* valued by the offset of the name in `text` */
    /* A last line without a newline may have been cut short, so it replaces nothing. */
    struct image_symbol unended;
};

/* Takes `text`, which is from malloc and has a NUL after its `size` bytes. Lines that make no sense
 * are skipped. */
void jit_map_parse(struct jit_map *map, char *text, size_t size);
/* The process's own /tmp, as a descriptor that outlives the process; -1 on failure. */
int jit_map_open_directory(const struct jit_process *process);
/* The error says why the map is absent or not to be trusted. */
MUST_USE struct error *jit_map_read(struct jit_map *map, int directory,
                                    const struct jit_process *process);
bool jit_map_find(const struct jit_map *map, uint64_t address, struct image_symbol *out);
void jit_map_deinit(struct jit_map *map);
