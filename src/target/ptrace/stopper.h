/* Stops single threads for a moment, and leaves as little trace of it as the kernel allows. It is
 * the sampler's policy over core/core.h.
 *
 * A main thread is traced only from the request until it needs no more watching. Meanwhile,
 * signals that the process ignores are queued all the same, and may wake any other thread. Tracing
 * those is the only way to hide that, so they are all traced from the first request on.
 *
 * A stopper belongs to the thread that made it. Whatever is still traced when that thread ends is
 * let go by the kernel, so there is nothing to undo if profkit is killed. */
#pragma once

#include "arch/arch.h"
#include "target/launch.h"
#include "target/process_tree.h"

struct stopped_thread {
    pid_t tid;
    struct registers registers; /* none are known in 32-bit code */
    bool in_kernel;
    int64_t syscall; /* or -1 */
};

struct stopper_options {
    void *context;
    /* The answer to a request. The thread goes on when this returns. */
    void (*stopped)(void *context, const struct stopped_thread *thread);
    /* A traced thread has ended, and /proc has its counts until this returns. */
    void (*reaping)(void *context, pid_t tid);
    void (*signal_intercepted)(void *context);
    int intercepted_signal; /* or 0 */
    struct launch *launch;  /* whose end may be seen here; or NULL */
    /* During a request: the thread is traced, and the very next system call interrupts it. */
    void (*interrupting)(void *context, pid_t tid);
    /* The thread is in a stop of any cause, and the very next system call lets it go on. */
    void (*releasing)(void *context, pid_t tid);
};

struct stopper;

struct stopper *stopper_create(const struct stopper_options *options);
/* Sees the outstanding stops through, as far as they come within a moment. */
void stopper_destroy(struct stopper *stopper);

/* Asks for a stop, which comes when the thread next leaves the kernel. Returns 0 or an errno.
 * A wait that the stop restarts is followed, and ended when its time is up. */
int stopper_request(struct stopper *stopper, const struct thread *thread);
/* Stops each traced thread of the process once more, to let it go. No request should follow. */
void stopper_let_go(struct stopper *stopper, pid_t pid);
/* Traces all threads of the process from now on, for `intercepted_signal`. Returns 0 or an errno.
 */
int stopper_intercept(struct stopper *stopper, const struct process *process);
/* The same for the command of the options, before it is released. */
void stopper_intercept_launch(struct stopper *stopper);
/* Deals with every thread that has stopped, without blocking. Call it after a request and on
 * SIGCHLD. */
void stopper_collect(struct stopper *stopper);
/* The same, after requests. A thread on another CPU stops sooner than profkit could fall asleep and
 * be woken, so this waits a moment for it, for as long as that keeps paying. */
void stopper_collect_requested(struct stopper *stopper);
/* The same for a thread that needs profkit's own CPU to stop: this sleeps until the first stop. */
void stopper_await_requested(struct stopper *stopper, uint64_t longest_ns);
/* Ends the restarted waits whose time is up. Returns when to call it again, or UINT64_MAX. */
uint64_t stopper_expire(struct stopper *stopper, uint64_t now_ns);
void stopper_forget(struct stopper *stopper, const struct thread *thread);

/* Whether a request for the thread is still to be answered. One for a thread that has gone is not.
 */
bool stopper_is_awaiting(const struct stopper *stopper, pid_t tid);
bool stopper_awaits_any(const struct stopper *stopper);
/* Whether the thread is still in the call of its latest stop, and must not be stopped again.
 * A wait that was restarted only to watch the thread may have one more stop. */
bool stopper_is_following(const struct stopper *stopper, pid_t tid);
uint64_t stopper_calls_cut_short(const struct stopper *stopper);
