/* What only the kernel knows of the programs in a heap profile: their resident memory, command
 * lines and endings. The probes' events come too late to ask, so this works as the tracer's guest
 * and keeps its findings until the thread that takes those events has got as far. */
#pragma once

#include "collect/heap/thread_names.h"
#include "profile/heap/history.h"
#include "target/ptrace/tracer.h"

#include <pthread.h>

enum program_state { PROGRAM_RUNS, PROGRAM_WAS_REPLACED, PROGRAM_HAS_EXITED };

/* Of one process, between its execs. */
struct program_facts {
    pid_t pid, parent;
    char *command; /* or NULL */
    bool is_seen_from_exec;
    enum program_state state;
    int wait_status;   /* negative if unknown */
    uint64_t until_ns; /* unless it runs */
    struct heap_resident first, last;
    uint64_t peak_resident, most_shared;
};

struct resident_reading {
    uint64_t time_ns;
    struct heap_resident sum;
};

/* All zeroes but the first four is a new watch. */
struct program_watch {
    pid_t root;
    bool no_children, no_arguments;
    bool has_large_log;        /* the probes' log may swell unseen between two readings */
    uint64_t first_ns, due_ns; /* of readings */
    pthread_mutex_t lock;
    struct map running; /* by id */
    VECTOR(struct program_facts) past;
    VECTOR(struct resident_reading) readings;
    struct thread_names threads; /* without the main ones, which go by their program's name */
};

struct tracer_guest program_watch_guest(struct program_watch *watch);

/* The rest is for the other thread. This one is for a program that has ended, or whose probes are
 * out. The caller frees the command. All but the id may be unknown. */
struct program_facts program_watch_take(struct program_watch *watch, pid_t pid,
                                        uint64_t started_ns);
/* Brings `*sum` up to that time, and forgets what is older. */
void program_watch_pass(struct program_watch *watch, uint64_t time_ns, struct heap_resident *sum);
void program_watch_deinit(struct program_watch *watch);
