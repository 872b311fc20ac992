/* Follows processes under ptrace for a whole run: their threads, children and execs. It is the
 * probes' policy over core/core.h.
 *
 * Threads stop only for those events and for signals, which are passed on. Nothing that the tracer
 * does depends on its staying alive: if profkit dies, the kernel lets every thread go on. */
#pragma once

#include "target/ptrace/core/core.h"

#include <signal.h>
#include <stdatomic.h>

enum signal_verdict {
    SIGNAL_DELIVER,
    SIGNAL_DISCARD, /* it was meant for the tracer */
    SIGNAL_DELAY,   /* ask again a moment later; a hold waits for that, so the signal must not be
                       blocked */
};

/* During `started`, `executed` and `signalled` the thread is held. Its `data` is the hooks'. */
struct tracer_hooks {
    void *context;
    /* `creator` is stopped and has made `child`, which may not have stopped yet. */
    void (*created)(void *context, struct tracee *child, const struct tracee *creator,
                    bool shares_memory);
    void (*started)(void *context, struct tracee *thread);
    /* It may clear `stays_traced`, to have the thread go on untraced. */
    void (*executed)(void *context, struct tracee *thread);
    enum signal_verdict (*signalled)(void *context, struct tracee *thread, int signal);
    /* The thread is at the end of a system call. Only some are seen; see `tracer_watch_call`. */
    void (*returned)(void *context, struct tracee *thread);
    /* Threads with the same result are held together. */
    const void *(*group_of)(const struct tracee *thread);
    /* The thread has ended, or has replaced its program. */
    void (*ending)(void *context, struct tracee *thread);
};

struct tracer;

/* An observer that works beside the owner of the hooks, since a thread can have only one tracer. */
struct tracer_guest {
    void *context;
    /* Between the events of `tracer_run`. Returns the time by which it wants its next turn. */
    uint64_t (*take_turn)(void *context, struct tracer *tracer);
    void (*glanced)(void *context, pid_t tid, const struct saved_registers *registers);
    /* These two come before the owner's hooks. The second, which may be NULL, is for the last
     * thread of a process. If that is stopped on its way out, with its memory still there,
     * `wait_status` is not negative. */
    void (*executed)(void *context, pid_t pid);
    void (*exiting)(void *context, const struct tracee *thread, int wait_status);
    /* For every thread. It may be NULL. */
    void (*thread_exiting)(void *context, const struct tracee *thread);
    /* No thread gets this signal, unless it is 0. The hook hears of the first process's. */
    int intercepted_signal;
    void (*signal_intercepted)(void *context);
};

/* All zeroes but the hooks is a tracer that has yet to follow or attach. */
struct tracer {
    struct tracer_hooks hooks;
    const struct tracer_guest *guest; /* may be NULL */
    struct trace_core core;
    pid_t root;
    bool is_holding;        /* threads that stop stay stopped */
    const void *held_group; /* unless it is NULL, only those of this group do */
    bool is_suspend_wanted;
    bool is_return_wanted;
    const atomic_bool *is_end_wanted; /* ends `tracer_run` as a signal does; may be NULL */
};

/* The command is then for the caller to release. */
MUST_USE struct error *tracer_follow_launch(struct tracer *tracer, struct launch *launch);
/* Every thread is asked to stop, so `tracer_hold` should come next. `launch` is NULL unless the
 * process is a delayed command. */
MUST_USE struct error *tracer_attach(struct tracer *tracer, pid_t pid, struct launch *launch);
/* Another process, after the first. */
MUST_USE struct error *tracer_attach_also(struct tracer *tracer, pid_t pid);
/* NULL if no thread of the process is traced. */
const struct tracee *tracer_thread_of(const struct tracer *tracer, pid_t pid);

/* Serves events until the first process ends, a signal asks for the end, or the deadline (unless
 * 0) passes. True if it has returned early instead, because a hook has asked for a hold. */
bool tracer_run(struct tracer *tracer, uint64_t deadline_ns);
/* Stops every thread of a group, or of all if that is NULL. False if some would not stop within
 * seconds, as in a stuck disk read. */
bool tracer_hold(struct tracer *tracer, const void *group);
/* For a hook: its thread runs no more code, and `tracer_run` ends, for `tracer_hold` to be called.
 * False if a hold is under way, and the thread may therefore go on. */
bool tracer_ask_for_hold(struct tracer *tracer, const void *group);
/* For a guest: asks for a brief stop, unless the thread is about to make another. */
void tracer_glance(struct tracer *tracer, struct tracee *thread);
/* For a hook: SIGNAL_DELAY takes the right to send signals, which a tracer may lack. */
bool tracer_can_delay(const struct tracee *thread);
/* For a hook: `returned` is to see the thread's next system call. */
void tracer_watch_call(struct tracee *thread);
bool tracer_is_holding(const struct tracer *tracer, const struct tracee *thread);
void tracer_resume_all(struct tracer *tracer);
/* Resumes all, and serves their events for that long whatever happens. */
void tracer_let_run(struct tracer *tracer, uint64_t length_ns);
/* Lets go of all threads, and frees everything. No hook is called. */
void tracer_detach(struct tracer *tracer);
