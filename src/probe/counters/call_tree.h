/* The calls of all threads added up. Its size is bounded. Times are in ticks of the probes' clock,
 * so that each is rounded only once. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "probe/counters/call_latency.h"

enum { CALL_TREE_LIMIT = 1 << 18 };

/* A target that overwrites its block can leave any number there. Within this bound, which is years
 * of ticks, a few of them can be added up. */
static inline int64_t call_tree_bounded(int64_t number)
{
    const int64_t most = INT64_C(1) << 59;
    return number > most ? most : number < -most ? -most : number;
}

struct call_totals {
    uint64_t calls;
    int64_t elapsed, off_cpu; /* self times */
};

struct call_context {
    uint32_t parent; /* 1 + the index of an earlier context; 0 for an outermost call */
    uint32_t counter;
    struct call_totals totals;
};

/* What a counter has apart from its contexts. */
struct call_record {
    struct call_totals unplaced; /* calls whose context found no room */
    uint64_t untimed;
    int64_t inclusive, inclusive_off_cpu; /* of all its timed calls, a recursion once */
    /* Calls that a light run did not time. The contexts have them, with estimated times. If there
     * are any, `latency` describes only the others, and its extremes and slowest calls mean little.
     */
    uint64_t estimated;
    struct call_latency latency;
};

/* All zeroes is an empty tree. */
struct call_tree {
    VECTOR(struct call_context) contexts;
    VECTOR(struct call_record) records; /* by counter; may be short */
    struct map index;                   /* (parent, counter) -> 1 + index */
    double ticks_per_ns;                /* 0 if no time was measured */
    int64_t doubtful; /* what a light run gave to callers, although calls that it skipped may have
                         taken it */
    bool has_unplaced;
    bool lacks_lengths, lacks_slowest; /* of some counters, for which a thread had no room */
    bool has_unreturned;               /* some calls may have been ended early */
    bool has_revived; /* some calls are under an outer function in place of their caller */
};

#define CONTEXT_UNPLACED UINT32_MAX

/* Adds to the child of `parent`. Returns it as a parent: CONTEXT_UNPLACED if there is no room. */
uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, uint32_t counter,
                       struct call_totals totals);
struct call_record *call_tree_record(struct call_tree *tree, uint32_t counter);
void call_tree_deinit(struct call_tree *tree);
