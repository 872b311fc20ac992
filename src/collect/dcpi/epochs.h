/* dcpid's collector: counts samples by instruction (or stack), process name, cgroup and label, into
 * one profile an epoch. It samples through perf. Where that fails, a process tree is sampled by
 * an events/threads/thread_sampler.h that the caller runs with this collector's sink. */
#pragma once

#include "collect/runtimes/runtime_stacks.h"
#include "events/scope/cpu_account.h"
#include "events/scope/sampler.h"
#include "events/threads/thread_sampler.h"
#include "profile/profile.h"

struct epoch_collector_options {
    struct scope scope;
    const struct sampled_event *events; /* none: the default */
    size_t event_count;
    bool with_stacks, skip_lines;
    struct runtime_options runtimes; /* with stacks */
    bool needs_time;                 /* the default is then joined by a clock, unless it is one */
    struct source_options source;    /* its kind, and whether it may stop threads */
};

struct epoch_collector {
    struct epoch_collector_options options;
    struct sampled_event events[MOST_SAMPLED_EVENTS];
    bool has_added_clock; /* the last event is there for `needs_time` alone */
    struct process_tree tree;
    struct cgroup_names cgroups;
    struct string_pool labels;
    struct scope_sampler *sampler; /* NULL if a source must do its work */
    struct error *refusal;         /* why, unless that was asked for */
    struct cpu_account account;    /* of the sampler's scope; a span is an epoch */
    struct stack_walker *walker;
    bool saw_outsider; /* a process beyond this PID namespace */
    bool has_told_of_stops;
    void *owner; /* the caller's, for a heartbeat to find */

    /* The open epoch. */
    struct profile *profile;
    struct symbolizer *symbolizer;
    uint32_t generation;
    uint64_t carry_ns;      /* time from the thread sampler that no sample stands for yet */
    uint32_t tokens_before; /* a token of the sink, less this, is a stack */
    uint64_t started_ns, described_ns;
    struct sampler_totals at_start, described;
};

/* Starts sampling, and the first epoch. */
MUST_USE struct error *epoch_collector_create(const struct epoch_collector_options *options,
                                              struct epoch_collector **out);
void epoch_collector_destroy(struct epoch_collector *collector);

bool epoch_collector_has_clock(const struct epoch_collector *collector);
/* How many of the profile's first columns belong in files: all but those of an added clock. */
size_t epoch_collector_stored_columns(const struct epoch_collector *collector);

/* For a collector without a sampler. The sink's context is the collector; it has no heartbeat. */
struct sample_sink epoch_collector_sink(struct epoch_collector *collector);
struct source_options epoch_collector_source_options(const struct epoch_collector *collector);

/* Labels the samples of a process from now on, and of what it starts. False if it is not sampled.
 */
bool epoch_collector_label(struct epoch_collector *collector, pid_t pid, const char *label);
/* Brings the profile's duration, losses and other figures up to date. */
void epoch_collector_describe(struct epoch_collector *collector);
/* Names the new addresses, and lets go of what that took. */
void epoch_collector_resolve(struct epoch_collector *collector);
/* Replaces the profile by an empty one, which starts where it was last described. */
void epoch_collector_next_epoch(struct epoch_collector *collector);
