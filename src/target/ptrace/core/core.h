/* The one ptrace loop. It seizes threads, waits for their stops, repairs the system calls that the
 * stops interrupt, passes signals on and lets go. A policy says only which threads are traced and
 * what is done while one is stopped: stopper.h, tracer.h and thread_watch.h are the three.
 *
 * profkit may be killed at any moment, and the kernel then lets every thread go on as it is. So:
 *
 * - A call is repaired as its thread stops, before the policy hears of the stop.
 * - A stop is looked at but not collected. The kernel then keeps its signal, and still delivers it.
 *
 * A traced thread is sent even the signals that it ignores. One for a whole process is judged by
 * the main thread, but may wake any thread. So the main thread is seized last and let go first.
 *
 * A core belongs to the thread that made it, and whatever is still traced when that ends is let go
 * by the kernel. */
#pragma once

#include "base/map.h"
#include "target/launch.h"
#include "target/proc.h"
#include "target/ptrace/repair/call_guard.h"

struct tracee {
    pid_t tid, pid; /* a new thread's `pid` is its own id until its creator has reported it */
    /* A policy may set these. */
    bool stays_traced; /* if not, it is let go as soon as its call needs no more care */
    bool is_held;      /* in a stop where its registers may be changed */
    void *data;
    /* These are the core's. */
    bool is_interrupted;        /* a stop is on its way */
    bool is_job_stopped;        /* by SIGSTOP or the like */
    bool is_leaving;            /* it is let go at the first safe stop */
    bool must_be_detached;      /* its tracer may live on, so it cannot be left to the kernel */
    bool is_stopped_mid_call;   /* at a creation or an exec */
    uint64_t shielded_until_ns; /* its whole process is watched */
    struct call_guard guard;
};

enum stop_kind {
    STOP_TRAP,     /* an interrupt, a new thread's first stop, or a change in job control */
    STOP_SIGNAL,   /* one is about to be delivered */
    STOP_CALL,     /* at the entry or exit of a system call */
    STOP_CREATION, /* it has made a thread or process */
    STOP_EXEC,     /* whichever thread called exec now has the id of the process */
};

struct stop {
    enum stop_kind kind;
    int signal;                       /* to pass on; else 0 */
    bool is_intercepted;              /* it was the policy's `intercepted_signal` */
    bool is_unannounced;              /* the core had not heard of the thread */
    struct saved_registers registers; /* as they were before any repair */
    struct tracee *child;             /* of a creation; NULL if it has ended already */
    uint64_t clone_flags;             /* of a creation */
};

struct trace_policy {
    void *context;
    size_t tracee_size; /* of its own record of a thread, which begins with a struct tracee */
    /* It must resume or hold the thread. Without this hook, every thread is resumed. */
    void (*stopped)(void *context, struct tracee *tracee, const struct stop *stop);
    /* The thread has ended or been let go, and is freed when this returns. May be NULL. */
    void (*ending)(void *context, struct tracee *tracee);
    /* The thread has ended, and /proc has its counts until this returns. May be NULL. */
    void (*reaping)(void *context, pid_t tid);
    /* The thread is let run a moment after this returns. May be NULL. */
    void (*releasing)(void *context, pid_t tid);
    int intercepted_signal; /* is kept from the threads that stay traced; or 0 */
    bool keeps_unannounced; /* such threads stay traced */
    struct launch *launch;  /* whose end may be seen here; or NULL */
};

/* All zeroes but the policy is a core that traces nothing. */
struct trace_core {
    struct trace_policy policy;
    struct map threads; /* by id */
    size_t interrupted; /* threads */
    uint64_t calls_cut_short;
    uint64_t next_deadline_ns; /* no followed wait ends earlier; 0 if there is none */
    uint64_t verify_ns;        /* when next to ask whether the awaited threads still exist */
    uint64_t wary_until_ns;    /* signals without a handler have been coming */
    uint64_t storm_until_ns;   /* one for a whole process has been delivered of late */
    uint64_t last_shared_ns;   /* when */
    uint64_t linger_until_ns;  /* not 0 once all are being let go */
    bool has_told_of_hidden_time_out, has_told_of_long_wait;
    bool has_unseen_ends; /* threads were reaped during a seize */
};

/* threads.c */

struct tracee *trace_core_find(const struct trace_core *core, pid_t tid);
/* Records a thread that the kernel traces for this core. */
struct tracee *trace_core_add(struct trace_core *core, pid_t pid, pid_t tid);
/* Drops the record, without a word to the kernel. `tracee` may be NULL. */
void trace_core_forget(struct trace_core *core, struct tracee *tracee);
/* Asks for a stop, which comes when the thread next leaves the kernel. False if it has gone. */
bool trace_core_interrupt(struct trace_core *core, struct tracee *tracee);
/* Records that the kernel has been asked for one. */
void trace_core_note_interrupt(struct trace_core *core, struct tracee *tracee);
/* Any stop uses up an interrupt. Returns whether there was one. */
bool trace_core_take_interrupt(struct trace_core *core, struct tracee *tracee);

/* seize.c. `options` are ptrace's; the result is 0 or an errno. */

/* For the only thread of a process that is traced. */
int trace_core_seize(struct trace_core *core, pid_t pid, pid_t tid, long options);
/* These threads stay traced from now on. One that has ended is no refusal. */
int trace_core_seize_all(struct trace_core *core, pid_t pid, const struct pid_list *tids,
                         long options);
/* The same, and each is asked to stop before the next is seized. So none runs on once ignored
 * signals are queued. */
int trace_core_seize_and_interrupt(struct trace_core *core, pid_t pid, const struct pid_list *tids,
                                   long options);

/* wait.c */

/* That lasts beyond the thread's end, until it has been reaped. */
bool trace_core_is_tracing(pid_t tid);
/* Serves the threads that have stopped or ended, without blocking. Returns whether there were any.
 * SIGCHLD tells when to call it again. */
bool trace_core_collect(struct trace_core *core);
/* The same, but it returns as soon as no interrupt is outstanding. */
void trace_core_collect_interrupted(struct trace_core *core);
/* Ends the followed waits whose time is up. Returns when to call it again, or UINT64_MAX. */
uint64_t trace_core_expire(struct trace_core *core, uint64_t now_ns);
/* Sleeps until profkit has a signal, such as SIGCHLD, or until the time (unless UINT64_MAX). */
void trace_core_sleep(uint64_t until_ns);
/* The thread stays in its STOP_TRAP, and is not reported again until it has been resumed. */
void trace_core_hold(struct tracee *tracee);

/* These two run one stopped thread for its policy, while all other stops wait. Signals are passed
 * on. Each is false if the thread has ended. */

/* Takes it to a hold, before it runs any code. */
bool trace_core_settle(struct trace_core *core, struct tracee *tracee);
/* Takes it to the exit of its next system call, which is not repaired. */
bool trace_core_run_one_call(struct trace_core *core, struct tracee *tracee);

/* shield.c */

/* Between seizing a running process and its first stop: waits a moment to learn of a stream of
 * ignored signals, which could not be seen before. */
void trace_core_listen(struct trace_core *core, pid_t pid);
/* The thread has stopped for a signal without a handler. */
void trace_core_note_unhandled(struct trace_core *core, const struct tracee *tracee, int signal);
/* The thread is about to leave its stop. */
void trace_core_shield(struct trace_core *core, const struct tracee *tracee);
bool trace_core_is_wary(const struct trace_core *core);

/* release.c */

/* Lets a stopped thread go on, with `signal` unless that is 0. It may free `tracee`. */
void trace_core_resume(struct trace_core *core, struct tracee *tracee, int signal);
/* Whether a thread that is to leave first has its wait seen out, which would else begin afresh. */
bool trace_core_lingers(const struct trace_core *core, const struct tracee *tracee);

/* leave.c */

/* Lets go of the held threads, sees outstanding stops and restarted waits through as far as they
 * end within a moment, and frees everything. */
void trace_core_deinit(struct trace_core *core);
