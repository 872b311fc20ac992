/* A heap profile by site: the line of the program's own code that asked for the memory. */
#pragma once

#include "profile/heap/frames.h"
#include "profile/heap/heap_profile.h"

struct heap_sum {
    int64_t values[HEAP_METRIC_COUNT];
    double variances[HEAP_METRIC_COUNT];
};

struct heap_site {
    struct heap_place place;
    struct heap_sum sum;
    uint32_t first_sample, first_change; /* of two linked lists; 1 + an index, or 0 for none */
};

struct heap_sites {
    const struct profile *profile;
    struct heap_frames frames;
    VECTOR(struct heap_site) list; /* 0 is blank */
    struct heap_sum total;
    struct heap_sum *of_labels;          /* for each label set */
    uint32_t *of_stack;                  /* for each stack that a sample has, else 0 */
    uint32_t *next_sample, *next_change; /* by 1 + an index */
};

/* For a profile that `heap_profile_is`, which outlives `sites`. */
void heap_sites_init(struct heap_sites *sites, const struct profile *profile);
void heap_sites_deinit(struct heap_sites *sites);

#define AUTO_HEAP_SITES CLEANUP(heap_sites_deinit) struct heap_sites

/* The sites that have any of `metric`, heaviest first. The caller frees it; it ends with 0. */
NEVER_NULL uint32_t *heap_sites_rank(const struct heap_sites *sites, enum heap_metric metric);
/* All sites, by the most that they are known to have held, then by what they allocated. */
NEVER_NULL uint32_t *heap_sites_rank_by_holding(const struct heap_sites *sites);

void heap_sum_add(struct heap_sum *sum, const struct heap_sum *more);
