/* Keeps the system calls of one traced thread as they would be without a tracer.
 *
 * Each function repairs at once what the stop has done, because profkit may be killed at any
 * moment. Some calls are then followed, with a stop at each of their edges:
 *
 * - A restarted wait begins its time-out afresh, so a stream of ignored signals would make it
 *   endless. It is followed, and ended at its deadline.
 * - The rest of a transfer is followed, so that a signal handler never finds the thread in the
 * stub.
 * - A signal to a process wakes one thread, but any other that leaves a stop may take it. The first
 *   then returns EINTR, and stops only if its call is followed. So once an ignored signal has woken
 *   a thread from a wait, its next few calls are watched too. */
#pragma once

#include "arch/arch.h"

enum followed_call { FOLLOWING_NONE, FOLLOWING_TRANSFER, FOLLOWING_WAIT };

/* All zeroes is a thread that nothing has disturbed. */
struct call_guard {
    enum followed_call following;
    unsigned calls_to_watch;
    bool is_inside_call;  /* between the stops at a call's entry and exit */
    bool is_call_shaken;  /* the tracer has asked for a stop since that entry */
    uint64_t entered_ns;  /* the time of that entry */
    int64_t call_number;  /* of a followed transfer */
    uint64_t deadline_ns; /* of a followed wait; 0 once it has passed */
    int64_t result_at_deadline;
};

/* One stop of the thread. */
struct guarded_stop {
    pid_t tid;
    struct saved_registers registers; /* they get the changes that are written to the thread */
    bool was_asked_for;
    /* The guard sets these. */
    bool needs_interrupt; /* before the thread goes on */
    bool is_cut_short;    /* its call returns early, and nothing can be done */
    bool is_false_alarm;  /* a signal without a handler woke it from a wait */
};

/* Unless `may_recur`, a restarted wait is not followed: the caller will not stop it again. */
void call_guard_interrupted(struct call_guard *guard, struct guarded_stop *stop, bool may_recur);
/* `signal` is 0 if it will not be delivered. */
void call_guard_signalled(struct call_guard *guard, struct guarded_stop *stop, int signal);
void call_guard_at_edge(struct call_guard *guard, struct guarded_stop *stop);

/* Whether the thread is to stop at the next edge of a system call. */
static inline bool call_guard_wants_edges(const struct call_guard *guard)
{
    return guard->following != FOLLOWING_NONE || guard->is_inside_call || guard->calls_to_watch;
}
