/* Follows processes under ptrace for a whole run: their threads, children and execs.
 *
 * Threads stop only for those events and for signals, which are passed on. Nothing that the tracer
 * does depends on its staying alive: if profkit dies, the kernel lets every thread go on. */
#pragma once

#include "arch/arch.h"
#include "base/map.h"
#include "base/vector.h"
#include "target/launch.h"

#include <signal.h>

struct tracee {
    pid_t tid, pid;
    bool is_held;                 /* in a stop where its registers may be changed */
    bool is_job_stopped;          /* by SIGSTOP or the like */
    bool is_unannounced;          /* it stopped before its creator reported it */
    bool is_new;                  /* its first stop is yet to come */
    bool is_vfork_child;          /* its creator sleeps until it execs or ends */
    bool shares_memory;           /* with its creator */
    bool is_dismissed;            /* set by `executed` to have it go on untraced */
    uint64_t wait_deadline_ns;    /* of a wait that was restarted and has not ended; else 0 */
    unsigned stops_since_restart; /* at the edges of system calls */
    siginfo_t delayed;            /* a signal that has been sent again; `si_signo` is 0 if none */
    void *data;                   /* the hooks' */
};

enum signal_verdict {
    SIGNAL_DELIVER,
    SIGNAL_DISCARD, /* it was meant for the tracer */
    SIGNAL_DELAY,   /* ask again a moment later; only for a signal that is never blocked for long */
};

/* During `started`, `executed` and `signalled` the thread is held. */
struct tracer_hooks {
    void *context;
    /* `creator` is stopped and has made `child`, which may not have stopped yet. */
    void (*created)(void *context, struct tracee *child, const struct tracee *creator);
    void (*started)(void *context, struct tracee *thread);
    void (*executed)(void *context, struct tracee *thread);
    enum signal_verdict (*signalled)(void *context, struct tracee *thread, int signal);
    /* The thread is freed when this returns. */
    void (*ending)(void *context, struct tracee *thread);
};

struct wait_event {
    pid_t tid;
    int status;
};

struct tracer {
    struct tracer_hooks hooks;
    struct map threads; /* by id */
    pid_t root;
    struct launch *launch; /* NULL if attached */
    bool is_holding;       /* threads that stop stay stopped */
    bool is_suspend_wanted;
    uint64_t calls_cut_short;
    VECTOR(struct wait_event) postponed;
};

/* Neither stops a thread. The command is then for the caller to release. */
MUST_USE struct error *tracer_follow_launch(struct tracer *tracer, struct launch *launch);
MUST_USE struct error *tracer_attach(struct tracer *tracer, pid_t pid);

/* Serves events until the first process ends, a signal asks for the end, or the deadline (unless
 * 0) passes. */
void tracer_run(struct tracer *tracer, uint64_t deadline_ns);
/* Stops every thread. False if some would not stop within seconds, as in a stuck disk read. */
bool tracer_hold_all(struct tracer *tracer);
void tracer_resume_all(struct tracer *tracer);
/* Lets go of the held threads, and frees everything. No hook is called. */
void tracer_detach(struct tracer *tracer);

/* For a held thread. False if it has been killed. */
bool tracee_read_registers(const struct tracee *thread, struct saved_registers *out);
bool tracee_write_registers(const struct tracee *thread, const struct saved_registers *registers);

/* How a stop at the edge of a system call shows. */
enum { TRACER_SYSCALL_STOP = SIGTRAP | 0x80 };

/* For target/ alone: the next stop of one thread, or -1 if it ended. Other events are postponed. */
int tracer_await(struct tracer *tracer, const struct tracee *thread);
/* For target/ alone: takes a thread from any stop to a held one, before it runs any code. */
bool tracer_settle(struct tracer *tracer, struct tracee *thread);
