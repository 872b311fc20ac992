/* The perf events on a target's threads, which their children inherit, and a few rings for each
 * CPU that collect the records of them all. */
#pragma once

#include "events/perf/ring.h"
#include "events/threads/options.h"
#include "target/proc.h"

/* Each has rings of its own, so that a flood of one kind cannot crowd out another. */
enum perf_stream {
    STREAM_SAMPLES,
    STREAM_TRACKING,       /* threads, mappings, and switches on and off a CPU */
    STREAM_SWITCH_SAMPLES, /* the stack at each switch off a CPU; only where the kernel may be seen
                            */
    STREAM_COUNT,
};

struct opened_event {
    int fd, ring_fd;
};

struct perf_set {
    struct perf_event_attr attributes[STREAM_COUNT];
    size_t stream_count;
    int *cpus;
    size_t cpu_count;
    struct cpu_list cpus_without_event; /* these give no samples */
    /* By stream, then by CPU. */
    struct perf_ring *rings;
    int *ring_fds;
    VECTOR(struct opened_event) events[STREAM_COUNT];
};

/* With `at_exec` the events start at the thread's next exec, and otherwise at once. */
MUST_USE struct error *perf_set_init(struct perf_set *set, const struct source_options *options,
                                     bool at_exec);
void perf_set_deinit(struct perf_set *set);
/* A thread that has gone is no error. */
MUST_USE struct error *perf_set_add_thread(struct perf_set *set, pid_t tid);
/* Every thread of a running process and of its descendants. Where that takes many events it drops
 * STREAM_SWITCH_SAMPLES, so `stream_count` may fall. */
MUST_USE struct error *perf_set_add_tree(struct perf_set *set, pid_t pid, size_t most_descriptors);
/* Until then the events write no records. */
MUST_USE struct error *perf_set_connect(const struct perf_set *set);
/* The most threads that a tree may have, on so many CPUs. */
size_t perf_set_most_threads(size_t cpu_count, size_t most_descriptors);
void perf_set_enable(struct perf_set *set, enum perf_stream stream, bool is_enabled);

static inline size_t perf_set_ring_count(const struct perf_set *set)
{
    return set->stream_count * set->cpu_count;
}

/* Timer samples for each tick. A thread's first and last period bring none. */
static inline uint64_t source_oversampling(const struct source_options *options)
{
    return options->is_short ? 4 : 1;
}
