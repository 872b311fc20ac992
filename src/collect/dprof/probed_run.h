/* Samples a process tree while the heap probes are in it.
 *
 * A thread can have only one tracer, and that is the probes'. So perf is read on a thread beside
 * it, which stops nothing. Without perf, that tracer takes the samples too, as a favour. */
#pragma once

#include "collect/dprof/block_history.h"
#include "events/threads/glances.h"
#include "probe/engine/client.h"
#include "profile/profile.h"

#include <semaphore.h>

struct probed_request {
    struct probe_options probes;
    const struct source_options *source;
    const struct sample_sink *sink;      /* its heartbeat must return `probed_run_goes_on` */
    void (*take_signals)(void *context); /* with the sink's, on the thread that reads them */
    struct process_tree *tree;
    struct block_history *history;
};

/* All zeroes is one that has not begun. */
struct probed_run {
    const struct probed_request *request;
    struct profile *sites;    /* afterwards, the stacks of the history */
    _Atomic uint64_t from_ns; /* 0 until the probes are in */
    _Atomic uint64_t until_ns;
    struct map is_probe_code; /* by process and start of a module: 1 + the answer */
    struct source_result *result;
    struct glances glances;
    bool uses_perf, has_perf_begun;
    sem_t perf_began;
    struct error *perf_failure;
};

/* As `thread_sampler_run`. The probes' warnings go to `profile`. */
MUST_USE struct error *probed_run_sample(struct probed_run *run,
                                         const struct probed_request *request,
                                         struct profile *profile, struct source_result *out);
void probed_run_deinit(struct probed_run *run);

/* These three are for the sink. A sample counts only if the probes were in at its time. */
bool probed_run_covers(const struct probed_run *run, uint64_t time_ns);
bool probed_run_goes_on(struct probed_run *run);
/* Whether the code there is the probes' own. */
bool probed_run_has_code_at(struct probed_run *run, const struct thread *thread, uint64_t address);
