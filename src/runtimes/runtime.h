/* What profkit asks of a language runtime, and what it gives one to work with.
 *
 * A runtime is a step between unwinding and interning. For each sample of its process it
 *
 *   1. may `step` over frames that only it understands, while the stack is being unwound, and
 *   2. `describe`s the finished native stack: it inserts frames of its own, with a name, a file and
 *      a line, and has native frames replaced or folded away (edits.h).
 *
 * A runtime does no I/O except through its host, so a fuzzer can stand in for the target. All that
 * it reads is untrusted, and may be half written or already reused. A frame that fails a check gets
 * no name. Each runtime is listed in registry.c. */
#pragma once

#include "runtimes/edits.h"
#include "runtimes/host.h"
#include "unwind/unwind.h"

enum { RUNTIME_THREAD_NOTES = 4 };

/* One look at one thread. */
struct runtime_sample {
    pid_t inner_tid;         /* as the target's PID namespace numbers it */
    uint64_t thread_pointer; /* for `thread_layout_has_handle`; 0 if it is not known */
    /* The runtime's own, for this thread. They are zero at first, and in each new process. */
    uint64_t *notes;
    /* Of the innermost frame. A sleeper has little more than its address and stack pointer. */
    const struct registers *registers;
    bool in_kernel;
    /* Stopped or asleep, so the heap agrees with the stack. Otherwise the stack is perf's copy,
     * which is `age_ns` old: some milliseconds in `sample`, and up to a second in dcpid. */
    bool is_still;
    uint64_t age_ns;
    uint64_t time_ns;            /* of the copy, or of this look at a still thread */
    struct unwind_memory *stack; /* read it with `unwind_memory_read` */

    /* The finished walk, innermost first, for `describe`. */
    const struct unwind_frame *frames;
    size_t frame_count;
    enum unwind_end end;
};

struct runtime_class {
    const char *name;    /* for people: "Python" */
    const char *mapping; /* what reports show as the image of its frames: "[python]" */
    /* Whether this file holds the runtime. It is asked once of every file that any target maps, so
     * it must take microseconds: use `image_find_export`. */
    bool (*claims)(struct image *image);
    /* Starts on a process that maps such a file, and again after a fork or an exec. The file may
     * not even be relocated yet, so what the target fills in must be read later, until it is there.
     * Without perf, an exec of the same fixed-address program can go unnoticed. The host outlives
     * the state. NULL gives native frames; say why with `runtime_notice`. */
    void *(*create)(struct runtime_host *host);
    void (*destroy)(void *state);
    /* May be NULL. It is offered every frame in generated code or in the claimed file. */
    enum unwind_step (*step)(void *state, const struct runtime_sample *sample,
                             struct unwind_frame *frame, struct frame_state *registers);
    void (*describe)(void *state, const struct runtime_sample *sample, struct runtime_edits *edits);
    /* May be NULL. Who holds the lock of a `runtime_wait`, as `lock_read_owner` answers. */
    pid_t (*read_holder)(void *state, uint64_t lock);
};
