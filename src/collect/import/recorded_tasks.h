/* Follows a recording's forks, execs, names and mappings in a process tree. It never asks /proc:
 * those ids are other processes' by now. */
#pragma once

#include "collect/import/recorded_files.h"
#include "profile/profile.h"
#include "target/process_tree.h"

enum { ENDED_THREADS_KEPT = 1024 };

/* Set `profile`, and the first fields of `files`. */
struct recorded_tasks {
    struct profile *profile;
    struct recorded_files files;
    struct process_tree tree;
    struct map labels; /* by thread and state, until a name changes */
    /* A thread is sampled for a while after its exit, so the latest to end are kept. */
    struct ended_thread {
        pid_t tid;
        uint32_t ordinal;
    } ended[ENDED_THREADS_KEPT];
    size_t ended_count;
    pid_t command; /* that perf launched; 0 if it launched none */
};

/* Each takes a record of that kind. */
MUST_USE struct error *recorded_tasks_fork(struct recorded_tasks *tasks, struct perf_frame frame);
void recorded_tasks_exit(struct recorded_tasks *tasks, struct perf_frame frame);
void recorded_tasks_rename(struct recorded_tasks *tasks, struct perf_frame frame);
MUST_USE struct error *recorded_tasks_map(struct recorded_tasks *tasks,
                                          const struct recorded_mapping *mapping);

/* Adds the thread if no record has told of it. */
struct thread *recorded_tasks_thread(struct recorded_tasks *tasks, pid_t pid, pid_t tid);
uint32_t recorded_tasks_labels(struct recorded_tasks *tasks, const struct thread *thread,
                               bool in_kernel);
void recorded_tasks_deinit(struct recorded_tasks *tasks);
