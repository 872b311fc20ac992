/* The perf events and rings of a scope. */
#pragma once

#include "events/perf/ring.h"
#include "events/scope/scope.h"

struct counter {
    int fd;
    size_t event;
    uint64_t period, samples; /* since the period was set */
    bool is_stand_in;         /* on a CPU without that event; it only tracks threads and mappings */
};

/* With `options` and `ready` set and all else zero, it is closed. */
struct scope_counters {
    const struct scope_sampler_options *options;
    int ready; /* the caller's epoll set, which the owners join */
    uint64_t sample_type;
    int *cpus;
    size_t cpu_count;
    struct cpu_list cpus_without[MOST_SAMPLED_EVENTS + 1]; /* by event */
    VECTOR(int) owners;                                    /* of the rings */
    VECTOR(struct perf_ring) rings;                        /* by event, then CPU */
    VECTOR(struct counter) opened;
    struct map varying;     /* (thread or 0, ring) -> index of a counter whose period varies */
    VECTOR(size_t) overdue; /* those that are due for a new period */
    VECTOR(uint64_t) owners_enabled_ns; /* by CPU, when last checked */
};

/* Opens the rings, and the counters of a machine or a cgroup. Close it after a failure too. */
MUST_USE struct error *scope_counters_open(struct scope_counters *counters);
void scope_counters_close(struct scope_counters *counters);
/* Every event on every CPU. `target` is a thread, a cgroup's descriptor, or -1. */
MUST_USE struct error *scope_counters_add(struct scope_counters *counters, int target);

uint64_t scope_counters_sample_type(const struct scope_counters *counters, size_t event);
/* The events that a sample stands for. Call it once for each. */
uint64_t scope_counters_period_of(struct scope_counters *counters, size_t ring,
                                  const struct perf_sample *sample);
/* Gives a new period to those that are due for one. */
void scope_counters_vary_periods(struct scope_counters *counters);
/* Since the last call, in a machine or a cgroup. */
bool scope_counters_have_cpus_changed(struct scope_counters *counters);
void scope_counters_add_totals(const struct scope_counters *counters,
                               struct sampler_totals *totals);
