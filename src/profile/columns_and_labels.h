/* What a profile's columns and labels mean, whichever tool wrote it. */
#pragma once

#include "profile/profile.h"

/* "" for another profiler's file. */
const char *profile_tool(const struct profile *profile);
/* The launches that the profile adds up. */
uint64_t profile_runs(const struct profile *profile);

/* Finds the column that counts the samples behind `column`. False if its values were not sampled.
 */
bool profile_count_column(const struct profile *profile, size_t column, size_t *out);
/* Below 1 where a budget made each stack of a running thread stand for several samples. */
double profile_stacks_per_sample(const struct profile *profile);
/* Below 1 where the samples were counted from events of a timeline that stand for several. */
double profile_events_per_sample(const struct profile *profile);
/* Finds the column that holds `column` with callees, where the stacks cannot give that. */
bool profile_inclusive_column(const struct profile *profile, size_t column, size_t *out);
/* Finds the column `name`; the error lists those that there are. */
MUST_USE struct error *profile_require_column(const struct profile *profile, const char *name,
                                              size_t *out);

/* The function of a stack's innermost frame, and not one inlined in it; 0 if it has none. */
static inline uint32_t profile_leaf_function(const struct profile *profile, uint32_t stack)
{
    const struct profile_location *const location =
        &profile->locations.items[profile->stacks.items[stack].location];
    return location->line_count ? location->lines[location->line_count - 1].function : 0;
}

/* Blocked, or waiting for a CPU. */
bool profile_is_waiting(const struct profile *profile, uint32_t labels);
/* The label with the thread's id or, from dprof, its number; NULL if there is neither. */
const struct profile_label *profile_thread_id(const struct profile *profile, uint32_t labels);
/* The thread's name, else the process's, else "". */
const char *profile_thread_name(const struct profile *profile, uint32_t labels);

struct profile_thread {
    int64_t pid, tid;
    const char *name; /* the one that it had for most of its samples */
};

struct profile_threads {
    VECTOR(struct profile_thread) list;
    uint32_t *of_labels; /* for each label set that a sample has, an index into `list` */
};

/* Without thread ids, each name is a thread. */
void profile_threads_init(struct profile_threads *threads, const struct profile *profile);
void profile_threads_deinit(struct profile_threads *threads);

struct profile_epoch {
    const char *name; /* not NUL-terminated */
    size_t name_length;
    int64_t start_ns, duration_ns;
};

/* The epochs of a profile that was loaded from a database; other profiles have none. */
struct profile_epochs {
    VECTOR(struct profile_epoch) list; /* oldest first */
    uint32_t *of_labels;               /* for each label set, an index into `list` */
};

void profile_epochs_init(struct profile_epochs *epochs, const struct profile *profile);
void profile_epochs_deinit(struct profile_epochs *epochs);
