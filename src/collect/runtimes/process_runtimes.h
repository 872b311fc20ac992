/* Finds the language runtimes in a live process, and is their host. */
#pragma once

#include "base/map.h"
#include "runtimes/runtime.h"
#include "target/process_tree.h"

enum { MOST_RUNTIMES = 4 }; /* in one process */

/* What became of a runtime's stacks in the profile that is being written. */
struct runtime_books {
    uint32_t generation;  /* of that profile */
    struct map locations; /* by function and line */
    size_t notices_given;
};

struct hosted_runtime {
    const struct runtime_class *class;
    void *state; /* NULL if the runtime has declined */
    struct runtime_host host;
    uint64_t serial;
    struct thread *thread; /* through which memory is read */
    struct runtime_sample sample;
    struct runtime_edits edits;
    struct runtime_books books;
};

/* A process's `runtime_data`. */
struct process_runtimes {
    uint64_t instance, space_changes; /* as they were at the latest search */
    uint64_t last_serial;
    size_t count;
    struct hosted_runtime *items[MOST_RUNTIMES];
};

/* A thread's `runtime_data`. */
struct thread_runtimes {
    uint64_t thread_pointer;
    uint64_t serial, space_changes; /* the process's, when that was sought */
    struct thread_notes {
        uint64_t serial; /* of the runtime that they are for */
        uint64_t notes[RUNTIME_THREAD_NOTES];
    } of[MOST_RUNTIMES];
    /* The latest wait that a runtime has marked, and the stack in which it did. */
    struct runtime_wait wait;
    uint64_t wait_serial;
    uint32_t wait_token;
};

/* The runtimes that the thread's process has now, ready to read it; NULL if there is none. The
 * search is made only after the process's mappings have changed. */
struct process_runtimes *process_runtimes_find(struct thread *thread);
/* Fills in what each runtime's `sample` says of the thread itself. */
void process_runtimes_introduce(struct process_runtimes *runtimes, struct thread *thread,
                                const struct registers *registers);
void process_runtimes_destroy(void *runtimes);

/* The wait that a runtime saw when it gave this thread that stack, or NULL. */
const struct runtime_wait *thread_runtime_wait(const struct thread *thread, uint32_t token);
/* Who holds the lock of such a wait in the thread's process, as `lock_read_owner` answers. */
pid_t thread_runtime_read_holder(struct thread *waiter, uint64_t lock);
