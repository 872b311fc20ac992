/* The memory in which a program's threads count, a block each. It is a file without a name that
 * the program maps and profkit keeps open, so the counts outlive any kind of exit. Forked children
 * inherit the mapping and get blocks of their own in it. */
#pragma once

#include "probe/counters/calibration.h"
#include "probe/counters/call_tree.h"
#include "probe/runtime/runtime.h"
#include "target/ptrace/inject.h"

#define COUNTERS_FILE_NAME "profkit-counters"
enum { COUNTERS_THREAD_LIMIT = 4096 };

struct counter_settings {
    struct calibration calibration;
    bool measures_time, measures_cpu, measures_latency, is_light;
    uint32_t slowest_count;
    const struct runtime_routines *routines;
};

const struct runtime_routines *counters_choose_routines(const struct counter_settings *settings);
/* Where in a block the lengths of calls begin. */
uint32_t counters_arena_start(const struct counter_settings *settings);

struct counter_file {
    unsigned users;
    int fd;
    uint64_t address;      /* in the target */
    uint32_t first_mapped; /* blocks */
    uint32_t block_count;  /* that have ever been taken */
    VECTOR(uint32_t) unused_blocks;
    const struct counter_settings *settings;
    bool keeps_spare; /* of the blocks that are given back, which are then never taken again */
};

/* Block 0 takes the threads beyond the limit, and is never read. */
enum { SPILL_BLOCK = 0 };

/* Maps a new file over the `old_size` bytes at `address`, or if that is 0, near that address. The
 * mapping starts small, since a program may limit its own address space at any time. */
MUST_USE struct error *counters_create(const struct injector *injector,
                                       const struct counter_settings *settings, uint64_t address,
                                       uint64_t old_size, struct counter_file **out);
void counters_release(struct counter_file *file);

/* A fresh block for a thread whose calls are made below `stack_top`, or SPILL_BLOCK. */
uint32_t counters_take(struct counter_file *file, uint64_t stack_top);
void counters_give_back(struct counter_file *file, uint32_t block);
/* In the target, whose mapping may not reach that far yet. */
uint64_t counters_address(const struct counter_file *file, uint32_t block);
/* Lengthens a mapping of `size` bytes so that it has `block`. Returns its blocks, or 0. */
uint32_t counters_extend(const struct counter_file *file, const struct injector *injector,
                         uint64_t size, uint32_t block);

static inline off_t counters_place(uint32_t block, uint64_t offset)
{
    return (off_t)((uint64_t)block * BLOCK_SIZE + offset);
}

/* What cannot be read is zeroes. */
void counters_read(const struct counter_file *file, uint32_t block, uint64_t offset, void *out,
                   size_t size);
/* Takes the ticks for which profkit has held a thread out of its times. */
void counters_forgive(const struct counter_file *file, uint32_t block, uint64_t ticks);
/* The thread has been taken out of the probe that it was running. */
void counters_end_probe(const struct counter_file *file, uint32_t block);
/* Ends the open calls of a stopped or dead thread at the tick `now`, adds its block to the tree
 * and frees it. Counters from `counter_count` on are ignored. */
void counters_harvest(struct counter_file *file, uint32_t block, pid_t tid, uint64_t now,
                      uint32_t counter_count, struct call_tree *tree);
