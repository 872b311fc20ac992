/* What a heap profile knows beside its totals: the heap over time, and its processes.
 *
 * The run is cut into steps. Each has the changes that it brought, one for each stack and label set
 * that had any, so what a stack held at the end of a step is the sum of its changes up to there.
 * Neighbouring steps are joined as the run goes on, so the size does not follow its length. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

#define ENDING_EXEC "exec"

enum { HEAP_MOST_STEPS = 512 };

/* Estimates. In a change, what is held may be negative. */
struct heap_amounts {
    double allocated_objects, allocated_bytes, held_objects, held_bytes;
};

/* As the kernel counts it, in bytes. All zeroes is unknown. */
struct heap_resident {
    uint64_t total;     /* VmRSS */
    uint64_t anonymous; /* RssAnon: the part that a heap can be in */
};

struct heap_change {
    uint32_t step;
    uint32_t stack, labels; /* those of a sample */
    struct heap_amounts amounts;
};

struct heap_step {
    uint64_t end_ns;               /* from the run's start; it begins where the last one ended */
    uint64_t highest_bytes;        /* the most that was held during it; 0 if unknown */
    struct heap_resident resident; /* of all processes, at its end */
};

/* One program in one process: an exec begins another. Strings are interned in the profile. */
struct heap_process {
    int64_t pid, parent_pid;
    const char *name;
    const char *command;   /* "" under --no-args */
    const char *allocator; /* "glibc", "jemalloc"; "" if its heap could not be watched */
    const char *ending;    /* as PROPERTY_ENDING, or ENDING_EXEC; "" if it ran on */
    uint64_t start_ns, end_ns;
    bool has_earlier_blocks; /* it had a heap before profkit watched it, which is not seen */
    uint64_t peak_bytes;     /* of its own heap */
    struct heap_resident first_resident, last_resident;
    uint64_t peak_resident; /* the highest total while it was watched; 0 if unknown */
};

/* All zeroes is none. */
struct heap_history {
    VECTOR(struct heap_step) steps;
    VECTOR(struct heap_change) changes; /* in the order of their steps */
    VECTOR(struct heap_process) processes;

    uint32_t doublings;      /* of the length of a step */
    struct map open_changes; /* (stack, labels) -> 1 + an index of `changes` */
};

/* Adds to the step that is open. When a process ends before the run does, take what it held away
 * here, although that stays in the samples. */
void heap_history_add(struct heap_history *history, uint32_t stack, uint32_t labels,
                      struct heap_amounts change);
/* When the open step should end. Ending it later is no harm. */
uint64_t heap_history_due_ns(const struct heap_history *history);
/* Ends the open step. The run's last one must be ended too, with its blocks still held. */
void heap_history_end_step(struct heap_history *history, struct heap_step step);
/* Joins steps until the history is within its limits. No step may be open. */
void heap_history_thin(struct heap_history *history);
/* Leaves only the processes. */
void heap_history_forget_steps(struct heap_history *history);
void heap_history_deinit(struct heap_history *history);

static inline void heap_amounts_add(struct heap_amounts *sum, struct heap_amounts more)
{
    sum->allocated_objects += more.allocated_objects;
    sum->allocated_bytes += more.allocated_bytes;
    sum->held_objects += more.held_objects;
    sum->held_bytes += more.held_bytes;
}
