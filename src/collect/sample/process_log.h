/* Follows the processes of a run: their command lines and titles, their lives and their ends. */
#pragma once

#include "collect/sample/wait_objects.h"
#include "target/launch.h"

struct logged_process {
    struct timed_process record;
    pid_t pid;     /* its real id */
    size_t parent; /* one more than an index, or 0 */
    struct identity identity;
    const struct process *live; /* NULL once it has ended */
    bool outlives_run, was_read;
    int exit_fd;
    uint64_t found_ns, due_ns, tended_instance;
    /* As of the last reading that gave anything. */
    uint64_t layout, instance;
    char name[THREAD_NAME_SIZE];
    char *command, *title;
};

/* All zeroes but the first three is a new one. */
struct process_log {
    struct recorder *recorder;
    struct wait_objects *objects;
    bool no_arguments;
    VECTOR(struct logged_process) list; /* of this run */
    struct map by_pid;                  /* of the living -> an index */
    VECTOR(size_t) tended;              /* the living, and those whose status may yet come */
    size_t open_files, objects_seen;
    uint64_t rested_ns, due_ns, instance;
};

/* For each thread, as it starts and as it ends. The times are of the clock. */
void process_log_start(struct process_log *log, const struct thread *thread);
void process_log_note_life(struct process_log *log, const struct thread *thread, uint64_t from_ns,
                           uint64_t to_ns);
void process_log_end(struct process_log *log, const struct process *process);
/* Reads what is due. No thread should be held. */
void process_log_tend(struct process_log *log, uint64_t now_ns);
/* Says which child each wait for any child was for, and empties the log. The first run's processes
 * go to the timeline. `launch` may be NULL. */
void process_log_end_run(struct process_log *log, const struct launch *launch);
/* Empties it after a run that failed. */
void process_log_deinit(struct process_log *log);
