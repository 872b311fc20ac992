/* Adds up each thread's stretches, and turns them into samples. A thread's labels wait for its end,
 * since it may yet be given its name, and those of a named wait for the end of the run. */
#pragma once

#include "collect/sample/wait_objects.h"

/* Labels that lack the name of their object. */
struct late_labels {
    uint32_t context, labels, object;
};

struct late_sample {
    uint32_t context, stack;
    uint64_t count;
};

struct tallies {
    struct recorder *recorder;
    struct wait_objects *objects;
    uint64_t carry_ns[THREAD_STATE_COUNT]; /* time that no sample stands for yet */
    uint64_t running_samples;
    VECTOR(struct late_labels) late_labels;
    VECTOR(struct late_sample) late_samples;
    struct map task_names; /* a thread's id in the profile -> its name */
};

void tallies_init(struct tallies *tallies, struct wait_objects *objects);
void tallies_deinit(struct tallies *tallies);

/* These use the thread's `data`. With `held`, the stretch is a hold of that object. */
void tallies_count(struct tallies *tallies, struct thread *thread, const struct stretch *stretch,
                   uint64_t held);
void tallies_end_thread(struct tallies *tallies, struct thread *thread);
/* Call it once the objects have their names. */
void tallies_finish(struct tallies *tallies);

/* A stack that is only a remark, such as MARKER_STACK_UNKNOWN. */
uint32_t tallies_marker(struct tallies *tallies, const char *marker);
