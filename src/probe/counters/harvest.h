/* What the files that read a block share. */
#pragma once

#include "probe/counters/counters.h"

struct harvested_record {
    uint32_t counter;
    struct block_node node;
};

/* A copy of a block's contexts, in which the target could have left anything. */
struct harvest {
    const struct counter_file *file;
    uint32_t block, counter_count;
    struct call_tree *tree;
    struct block_state state;
    struct block_node *contexts;
    uint8_t *arena; /* the part of it that is in use */
    size_t arena_size;
    VECTOR(struct harvested_record) records; /* those that are in use */
    struct map ended;                        /* counter -> how many of its calls were still open */
    uint32_t final_context; /* in which `final_skipped` calls have shared `final_pooled` ticks */
    int64_t final_skipped, final_pooled;
    pid_t tid;
    struct long_call thread; /* has only what names the thread, once a slow call has needed it */
    struct clock_reading clocks; /* from then on too */
};

/* Each gives UINT32_MAX for an offset that is none. */
static inline uint32_t counter_at(const struct harvest *harvest, uint64_t offset)
{
    const uint64_t counter = (offset - BLOCK_RECORDS) / NODE_SIZE;
    return counter < harvest->counter_count ? (uint32_t)counter : UINT32_MAX;
}

static inline uint32_t context_at(const struct harvest *harvest, uint64_t offset)
{
    const uint64_t index = (offset - BLOCK_CONTEXTS) / NODE_SIZE;
    return index < harvest->state.context_count ? (uint32_t)index : UINT32_MAX;
}

/* estimates.c */
/* Notes the calls that were skipped since the last reading of the clock. It comes first. */
void harvest_pool_final_gap(struct harvest *harvest, uint64_t now);
/* Puts the calls that a light run has skipped into the contexts and records, with times. */
void harvest_estimate(struct harvest *harvest);

/* harvest_lengths.c */
/* In one piece, since the target may be waiting. It comes before `harvest_lengths`. */
void harvest_read_arena(struct harvest *harvest);
void harvest_lengths(struct harvest *harvest, uint32_t counter, const struct block_node *record);
/* For the frames of calls that have not ended by the tick `now`, outermost first. */
void harvest_open_lengths(struct harvest *harvest, const struct block_frame *frames, size_t count,
                          uint64_t now);
