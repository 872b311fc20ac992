/* What a scope sampler is asked for, and the totals that it keeps. */
#pragma once

#include "events/perf/record.h"
#include "events/perf/sampled_event.h"
#include "events/scope/cgroups.h"

enum { MOST_SAMPLED_EVENTS = 8 };

enum scope_kind {
    SCOPE_MACHINE,
    SCOPE_CGROUP,
    SCOPE_PROCESS, /* with its descendants */
    SCOPE_COMMAND, /* the same, from the process's next exec */
};

struct scope {
    enum scope_kind kind;
    const char *cgroup;
    pid_t pid;
    bool no_children;
};

struct scope_sampler_options {
    struct scope scope;
    const struct sampled_event *events;
    size_t event_count;
    bool with_stacks;
    struct process_tree *tree; /* kept up to date */
    struct cgroup_names *cgroups;
    /* `thread` is NULL for one that has all but ended. The sample's `period` is always set. */
    void (*count)(void *context, size_t event, struct thread *thread,
                  const struct perf_sample *sample);
    void *context;
};

/* Since the start. */
struct event_totals {
    uint64_t enabled_ns, counted_ns; /* equal unless the event had to share its counter */
    uint64_t events;
};

struct sampler_totals {
    struct event_totals of[MOST_SAMPLED_EVENTS];
    uint64_t lost_records; /* to a full ring */
    uint64_t throttles;    /* times that the kernel held an event back for being too frequent */
    uint64_t restarts;     /* times that the events were opened anew, as a CPU had come or gone */
};

static inline bool scope_follows_threads(const struct scope *scope)
{
    return scope->kind == SCOPE_PROCESS || scope->kind == SCOPE_COMMAND;
}
