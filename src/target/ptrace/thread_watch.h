/* Runs a command to its end and tells of each of its threads and descendants as it starts. */
#pragma once

#include "target/launch.h"
#include "target/process_tree.h"

struct thread_watch_hooks {
    void *context;
    /* Before the thread runs; where ptrace is denied, a few milliseconds after. */
    void (*thread_started)(void *context, struct thread *thread);
    /* Called at least as often as it asks: it returns the longest wait, in ns. */
    uint64_t (*tick)(void *context, const struct process_tree *tree);
};

/* `launch` is prepared and not yet released. Signals that ask profkit to end are passed on. */
MUST_USE struct error *thread_watch_run(struct launch *launch,
                                        const struct thread_watch_hooks *hooks);
