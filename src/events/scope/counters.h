/* The inside of a scope sampler: its perf events and rings, and opening them. */
#pragma once

#include "events/perf/ring.h"
#include "events/scope/sampler.h"

/* In place of an event's index: a software event that runs whenever its thread does. */
#define REFERENCE MOST_SAMPLED_EVENTS

struct counter {
    int fd;
    size_t event;
    uint64_t period, samples; /* since the period was set */
};

struct scope_sampler {
    struct scope_sampler_options options;
    uint64_t sample_type;
    int *cpus;
    size_t cpu_count;
    int ready;                      /* an epoll set of the owners */
    VECTOR(int) owners;             /* of the rings */
    VECTOR(struct perf_ring) rings; /* by event, then CPU */
    VECTOR(struct counter) counters;
    struct map varying;     /* (thread or 0, ring) -> index of a counter whose period varies */
    VECTOR(size_t) overdue; /* those that are due for a new period */
    VECTOR(uint64_t) owners_enabled_ns; /* by CPU, when last checked */
    struct sampler_totals totals;       /* but for the open counters' own */
    uint64_t caught_up_ns, cpus_checked_ns;
    bool saw_mapping, is_out_of_step;
};

static inline bool follows_threads(const struct scope_sampler *sampler)
{
    const enum scope_kind kind = sampler->options.scope.kind;
    return kind == SCOPE_PROCESS || kind == SCOPE_COMMAND;
}

/* With PERF_SAMPLE_PERIOD, the kernel would sample every single one of a software event. */
static inline uint64_t sample_type_of(const struct scope_sampler *sampler, size_t event)
{
    return sampler->sample_type | (sampler->options.events[event].varies ? PERF_SAMPLE_PERIOD : 0);
}

static inline uint64_t counter_key(const struct scope_sampler *sampler, pid_t tid, size_t ring)
{
    return map_pair(follows_threads(sampler) ? (uint32_t)tid : 0, (uint32_t)ring);
}

uint64_t scope_counters_sample_type(bool with_stacks);
/* Opens the scope's cgroup, and checks that perf can use it. */
MUST_USE struct error *scope_counters_open_cgroup(const struct scope_sampler *sampler, int *cgroup);
MUST_USE struct error *scope_counters_open_rings(struct scope_sampler *sampler);
/* Every event on every CPU. `target` is a thread, a cgroup's descriptor, or -1. */
MUST_USE struct error *scope_counters_open(struct scope_sampler *sampler, int target);
/* Counters and rings alike. */
void scope_counters_close(struct scope_sampler *sampler);
