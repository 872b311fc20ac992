/* Fills and recognises a heap profile. profile/heap_keys.h says what its columns mean, and
 * `profile->heap` takes the heap over time and the processes. */
#pragma once

#include "profile/profile.h"

/* Who allocated. A name may be NULL. */
struct heap_owner {
    int64_t pid;
    const char *process, *thread;
};

/* Gives an empty profile its columns and period. */
void heap_profile_begin(struct profile *profile, uint64_t every);

/* The least power of two that is not below `size`. */
static inline uint64_t heap_size_class(uint64_t size)
{
    return size <= 1 ? 1 : UINT64_C(1) << MIN(64 - __builtin_clzll(size - 1), 62);
}

/* The labels of a block of `size` bytes; they are the same for its whole class. */
uint32_t heap_profile_labels(struct profile *profile, const struct heap_owner *owner, uint64_t size,
                             uint64_t every);
/* Values are rounded here, so add each stack and label set once, with its totals. */
void heap_profile_add(struct profile *profile, uint32_t stack, uint32_t labels,
                      struct heap_amounts amounts, double peak_bytes);
/* The program's own anonymous mappings: the bytes mapped in all, and those still mapped. */
void heap_profile_add_mapped(struct profile *profile, uint32_t stack,
                             const struct heap_owner *owner, uint64_t mapped, uint64_t held);
/* Gives it the columns of mappings, if it has had none. */
void heap_profile_add_mapped_columns(struct profile *profile);

enum heap_metric {
    HEAP_ALLOC_OBJECTS,
    HEAP_ALLOC_SPACE,
    HEAP_INUSE_OBJECTS,
    HEAP_INUSE_SPACE,
    HEAP_PEAK_SPACE,
    HEAP_MMAP_ALLOC_SPACE,
    HEAP_MMAP_INUSE_SPACE,
    HEAP_METRIC_COUNT,
};

const char *heap_metric_name(enum heap_metric metric);
/* False if the profile has no such column. */
bool heap_profile_column(const struct profile *profile, enum heap_metric metric, size_t *out);
/* Whether `profkit heap` wrote it, and it still has the first five columns. */
bool heap_profile_is(const struct profile *profile);
/* Whether a process had blocks before profkit began to watch. */
bool heap_profile_began_unseen(const struct profile *profile);
/* Whether it is a heap profile of which allocations or frees were lost. */
bool heap_profile_has_losses(const struct profile *profile);

/* An index for the call below. The caller calls `map_deinit` on it. */
struct map heap_profile_index_samples(const struct profile *profile);
/* 1 + the index of the change's sample, or 0 if there is none. */
size_t heap_profile_find_sample(const struct map *index, const struct heap_change *change);
