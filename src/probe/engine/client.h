/* What the engine and its client tell each other. */
#pragma once

#include "probe/counters/counters.h"
#include "probe/plan/plan.h"
#include "probe/runtime/runtime.h"
#include "target/address_space.h"
#include "target/ptrace/tracer.h"

#include <stdatomic.h>

struct probe_object {
    struct mapped_file *file; /* with an image; it lives as long as the engine */
    uint64_t bias;
    bool is_executable, is_loader;
    uint32_t batch; /* objects that were loaded together share it; the first ones have 0 */
};

/* The objects of a process, in the order of loading. */
struct probe_scene {
    pid_t tid;
    VECTOR(struct probe_object) objects;
};

struct probe_client {
    void *context;
    bool wants_libraries;
    bool waits_for_libraries; /* it chooses nothing until the loader has loaded the first ones */
    /* 0 if the object needs no probes. Equal values for one file must mean equal plans. */
    uint64_t (*choose)(void *context, const struct probe_scene *scene,
                       const struct probe_object *object);
    /* Comes straight after the first `choose` that gave a value. */
    void (*fill)(void *context, const struct probe_object *object, struct plan *plan);
    /* Before anything is changed: may refuse the first program. `is_complete` if no later library
     * or program is to be waited for, and every object has then been through `choose`. */
    struct error *(*approve)(void *context, const struct probe_object *executable,
                             bool is_complete);
    /* Once, when a launched command and the libraries that it starts with have been through
     * `choose`, before their code runs. May be NULL. */
    void (*on_launched)(void *context);
    /* At that moment too, but before those libraries are patched: may refuse the command, which is
     * then killed. May be NULL. */
    struct error *(*approve_libraries)(void *context, const struct probe_object *executable);
    bool counts_blocks; /* of a heap, and not calls; it is for the words of warnings */
};

struct thread_block {
    const struct counter_file *file;
    uint32_t index;
    pid_t pid, tid;
    /* A little above the outermost frame of the stack that lasts as long as the thread does; 0 if
     * that is not known. */
    uint64_t stack_top;
    void *process; /* the process watcher's `data` */
};

/* For routines that keep something of their own in each address space. All or none may be NULL. */
struct process_watcher {
    void *context;
    /* Once the counters are mapped, and before any thread has a block. */
    struct error *(*begun)(void *context, const struct injector *injector,
                           const struct counter_file *counters, void **data);
    /* Returns the child's `data`. */
    void *(*forked)(void *context, void *data, pid_t child);
    /* Objects may have come or gone. The new ones have yet to be patched. */
    void (*surveyed)(void *context, void *data, const struct injector *injector,
                     const struct address_space *space);
    /* After the `ending` of its last block. */
    void (*ended)(void *context, void *data);
};

/* For routines that keep something of their own in a block's spare part. The thread is held or gone
 * during both calls, so they must not block. */
struct block_watcher {
    void *context;
    /* Its result, unless that is NULL, is the `data` of a later `ending`. */
    void *(*given)(void *context, const struct thread_block *block);
    /* Just before the harvest. At the end of the run the file `keeps_spare`, for the watcher to
     * read once the target is free, and to empty. */
    void (*ending)(void *context, void *data, const struct thread_block *block, uint64_t now);
};

struct probe_options {
    struct launch *launch; /* prepared or delayed; or NULL */
    pid_t pid;
    uint64_t duration_ns; /* 0: until the process ends or a signal comes */
    bool measures_time, measures_cpu;
    bool measures_latency;  /* each of these three needs `measures_time` */
    bool is_light;          /* very frequent, very short calls are timed only in part */
    uint32_t slowest_count; /* calls to keep of each counter, up to SLOWEST_LIMIT; with latency */
    const struct runtime_routines *routines; /* in place of those that the above ask for; or NULL */
    struct block_watcher blocks;             /* may be all zeroes */
    struct process_watcher processes;
    const atomic_bool
        *is_end_wanted; /* another thread may set it, and then raise SIGCHLD; or NULL */
    const struct tracer_guest *guest; /* or NULL */
    bool trusts_seccomp;
    bool no_children; /* one that is forked has the probes until its exec, but is not counted */
    void (*on_attached)(void); /* once the probes are in; may be NULL */
};

struct probe_result {
    struct call_tree tree;
    uint64_t started_ns; /* on CLOCK_MONOTONIC */
    uint64_t elapsed_ns;
    uint64_t spilled_threads; /* that found no room for a block */
    VECTOR(char *) warnings;  /* sentences */
};

/* Counters are numbered from 0 and stay below this. */
static inline uint32_t probe_counter_limit(const struct probe_options *options)
{
    const bool uses_spare = options->measures_latency || options->is_light || options->routines;
    return uses_spare ? RECORDS_BELOW_SPARE : RECORD_LIMIT;
}
