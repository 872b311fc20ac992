/* The memory in which a program's threads count, a block each. It is a file without a name that
 * the program maps and profkit keeps open, so the counts outlive any kind of exit. Forked children
 * inherit the mapping and get blocks of their own in it. */
#pragma once

#include "probe/calibration.h"
#include "probe/call_tree.h"
#include "target/inject.h"

#define COUNTERS_FILE_NAME "profkit-counters"
enum { COUNTERS_THREAD_LIMIT = 4096 };

struct counter_settings {
    struct calibration calibration;
    bool measures_time, measures_cpu;
};

struct counter_file {
    unsigned users;
    int fd;
    uint64_t address; /* in the target */
    uint32_t block_limit, block_count;
    VECTOR(uint32_t) unused_blocks;
    const struct counter_settings *settings;
};

/* Block 0 takes the threads beyond the limit, and is never read. */
enum { SPILL_BLOCK = 0 };

/* Maps a new file over the `old_size` bytes at `address`, or if that is 0, near that address. */
MUST_USE struct error *counters_create(const struct injector *injector,
                                       const struct counter_settings *settings, uint64_t address,
                                       uint64_t old_size, struct counter_file **out);
void counters_release(struct counter_file *file);

/* Gives a held thread a fresh block. Its calls are made below `stack_top`. */
uint32_t counters_assign(struct counter_file *file, const struct tracee *thread,
                         uint64_t stack_top);
/* Takes the ticks for which profkit has held a thread out of its times. */
void counters_forgive(const struct counter_file *file, uint32_t block, uint64_t ticks);
/* Ends the open calls of a stopped or dead thread at the tick `now`, adds its block to the tree
 * and frees it. Counters from `counter_count` on are ignored. */
void counters_harvest(struct counter_file *file, uint32_t block, pid_t tid, uint64_t now,
                      uint32_t counter_count, struct call_tree *tree);
