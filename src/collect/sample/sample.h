/* The collector of `sample`: wall-clock stacks, by thread and state, and when each was seen. */
#pragma once

#include "collect/runtimes/runtime_stacks.h"
#include "collect/runtimes/script_homes.h"
#include "events/threads/thread_sampler.h"
#include "symbolize/symbolizer.h"

struct sample_options {
    struct source_options source; /* what concerns stacks is filled in here */
    struct symbolizer_options names;
    struct runtime_options runtimes;
    struct script_homes *homes; /* is filled in; may be NULL */
    bool is_repeated;           /* there will be more than one run */
    bool no_arguments;          /* command lines are not even read */
};

struct sample_collector;

/* Sets the profile's value types. The options and the profile must outlive the collector. */
MUST_USE struct error *sample_collector_create(const struct sample_options *options,
                                               struct profile *profile,
                                               struct sample_collector **out);
void sample_collector_destroy(struct sample_collector *collector);

/* One run, as `thread_sampler_run`. The threads of further runs add to those of the first, in their
 * order of creation. */
MUST_USE struct error *sample_collector_run(struct sample_collector *collector, pid_t pid,
                                            struct launch *launch);
/* Names the frames and the waits, and completes the timeline. */
void sample_collector_finish(struct sample_collector *collector);
/* Whether the finished profile has equal locations, which a merge would make one. */
bool sample_collector_left_duplicates(const struct sample_collector *collector);
