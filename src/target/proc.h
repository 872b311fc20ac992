/* What /proc says of a process or thread. The parsers do no I/O. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { THREAD_NAME_SIZE = 16, SYSCALL_ARGUMENT_COUNT = 6 };

struct pid_list {
    pid_t *items;
    size_t count, capacity;
};

/* Fails if the ids in /proc are not the ones that profkit sees. */
MUST_USE struct error *proc_check_mounted(void);

/* Opens or reads /proc/ID/NAME; a thread's id works too. Failure is -1 or NULL, with errno set. */
int proc_open(pid_t id, const char *name, int flags);
char *proc_read(pid_t id, const char *name);
/* The same for /proc/ID/task/ID/NAME, which speaks of that thread alone. */
int proc_open_thread(pid_t tid, const char *name);
/* The executable's path, without " (deleted)". */
char *proc_executable(pid_t pid);

/* The arguments, joined by spaces; NULL or "" if there are none. A long line loses its middle. */
char *proc_command_line(pid_t pid);
/* A number for the namespace of that kind, such as "pid"; 0 if unknown. */
uint64_t proc_namespace(pid_t id, const char *kind);

/* Each appends to `out`. */
void proc_list_processes(struct pid_list *out);
void proc_list_threads(pid_t pid, struct pid_list *out);
void proc_list_children(pid_t pid, struct pid_list *out);
void proc_list_descriptors(pid_t id, struct pid_list *out);

/* In one system call; 0 if unknown. */
size_t proc_count_threads(pid_t pid);

struct proc_status {
    char name[THREAD_NAME_SIZE];
    char state; /* R, S, D, T, t, Z, ... */
    pid_t pid;  /* of the process */
    pid_t parent, tracer;
    pid_t inner_pid, inner_tid; /* in the process's own PID namespace */
    uid_t uid, effective_uid;
    gid_t effective_gid;
    bool is_kernel_thread, has_seccomp;
    /* The times that it left a CPU: of its own accord or for a stop, and otherwise. */
    uint64_t sleeps, preemptions;
    /* In bytes, or 0 without memory: in RAM now, two parts of that, and the most so far. */
    uint64_t resident, anonymous_resident, shared_resident, peak_resident;
    /* Signal N is bit N-1. `pending` includes those sent to the whole process. */
    uint64_t pending, blocked, ignored, caught;
};

bool proc_parse_status(const char *text, struct proc_status *out);
bool proc_read_status(pid_t id, struct proc_status *out);
/* Whether the thread is gone, or a zombie. */
bool proc_has_ended(pid_t tid);

/* The `stat` of a thread or a process. Its times come in steps of `proc_stat_step_ns`. */
struct proc_stat {
    char state;
    uint64_t cpu_ns;
    uint64_t reaped_cpu_ns; /* of the children that the process has waited for */
    int cpu;                /* that it last ran on, or -1 */
    uint64_t started_ns;    /* since the boot */
    int priority;           /* lower is stronger: 20 + its nice value, or negative for real time */
    /* These are 0 without the right to trace it. The first changes with an exec, as a rule. */
    uint64_t layout;
    int exit_status; /* of a zombie, as `wait` gives it */
    char name[THREAD_NAME_SIZE];
    bool is_exiting;
    bool is_killed; /* by a signal, or by another thread's exit */
};

bool proc_parse_stat(const char *text, struct proc_stat *out);
uint64_t proc_stat_step_ns(void);

/* An entry of the auxiliary vector, such as AT_ENTRY, or 0. */
uint64_t proc_auxiliary_value(pid_t id, uint64_t type);
bool proc_has_handler(pid_t tid, int signal);
/* Whether a signal that the thread has a handler for is about to be delivered to it. */
bool proc_handler_is_due(pid_t tid);

/* A thread of `pid` that has not exited, or 0. /proc says little of a process whose main thread
 * has gone, except through its other threads. */
pid_t proc_live_thread(pid_t pid);

/* In ns since 1970; 0 if unknown. */
int64_t proc_start_time(pid_t pid);

struct proc_mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode;
    bool is_readable, is_writable, is_executable, is_shared, is_deleted;
    const char *path;    /* a file without " (deleted)", a name such as "[heap]", or "" */
    uint32_t generation; /* of the inode; only perf tells it, else 0 */
};

/* Parses the line of /proc/PID/maps at `*text` in place and moves on. False at the end. */
bool proc_next_mapping(char **text, struct proc_mapping *out);

/* Takes " (deleted)" off a path that the kernel gave, and tells whether it was there. */
bool proc_strip_deleted(char *path);

/* A thread that is off the CPU and not waiting for one. */
struct proc_syscall {
    int64_t number; /* -1 if it is not in a system call */
    uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
    uint64_t sp, pc;
};

/* False for "running". */
bool proc_parse_syscall(const char *text, struct proc_syscall *out);

/* A thread's `schedstat`. The times lag while it is on a CPU or waiting for one. */
struct proc_schedule {
    uint64_t running_ns, waiting_ns;
    uint64_t runs; /* times that it was put on a CPU */
};

/* False if the kernel keeps no such counts, or the thread has yet to run. */
bool proc_parse_schedule(const char *text, struct proc_schedule *out);

/* From a thread's `sched`: the scheduler's clock when the thread last got or left a CPU, or was
 * charged for it. 0 if the text does not say. */
uint64_t proc_parse_switch_time(const char *text);

/* The number in a file such as /proc/sys/kernel/perf_event_paranoid, or `otherwise`. */
long proc_setting(const char *path, long otherwise);
