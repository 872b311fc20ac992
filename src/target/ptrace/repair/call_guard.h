/* Keeps the system calls of one traced thread as they would be without a tracer.
 *
 * Each function repairs at once what the stop has done, because profkit may be killed at any
 * moment. Some calls are then followed, with a stop at each of their edges:
 *
 * - A restarted wait begins its time-out afresh, so a stream of ignored signals would make it
 *   endless. It is followed, and ended at its deadline.
 * - The rest of a transfer is followed, so that a signal handler never finds the thread in the
 *   stub.
 * - Where profkit cannot read a socket's time-out, the thread reads it on its way back into the
 *   call.
 * - Where stops hide calls, a thread that the guard has sent back into its call, or taken out of
 *   it, is followed to its next entry: only the guard knows that. And before a transfer goes on,
 *   the thread is asked where its signal handlers run.
 *
 * A thread can also be watched: it then stops at the edges of all its calls for a while. */
#pragma once

#include "arch/arch.h"
#include "target/ptrace/repair/time_out.h"

enum followed_call { FOLLOWING_NONE, FOLLOWING_TRANSFER, FOLLOWING_QUESTION, FOLLOWING_WAIT };

/* What the guard has done with a call that later stops could not tell from the registers. */
enum left_call { LEFT_NOTHING, LEFT_REWOUND, LEFT_FINISHED };

enum timer_state {
    TIMER_OFF,
    TIMER_TO_ASK, /* the time-out is hidden, and the thread is to read it at its next entry */
    TIMER_ASKING,
    TIMER_UNKNOWN, /* it could not */
    TIMER_RUNNING,
    TIMER_EXPIRED,
};

/* The time-out of a followed call. */
struct call_timer {
    enum timer_state state;
    struct time_out time_out;
    uint64_t began_ns;
    struct saved_registers call;
    bool is_inherited; /* from an earlier run, which has restarted the wait too */
};

/* All zeroes is a thread that nothing has disturbed. */
struct call_guard {
    enum followed_call following;
    enum left_call left;
    struct call_timer timer;
    unsigned calls_to_watch;
    unsigned bare_restarts;  /* in a row, of a call that nothing is known to have interrupted */
    uint64_t watch_until_ns; /* the count stays above 0 until then */
    bool is_inside_call;     /* between the stops at a call's entry and exit */
    bool is_call_shaken;     /* the tracer has asked for a stop since that entry */
    uint64_t entered_ns;     /* the time of that entry */
    int64_t call_number;     /* of a followed transfer */
};

/* One stop of the thread. */
struct guarded_stop {
    pid_t tid;
    struct saved_registers registers; /* they get the changes that are written to the thread */
    bool was_asked_for;
    /* The guard sets these. */
    bool needs_interrupt;     /* before the thread goes on */
    bool is_cut_short;        /* its call returns early, and nothing can be done */
    bool has_hidden_time_out; /* its call cannot be ended on time */
};

/* Whether a call with this result was interrupted. */
bool call_is_unfinished(int64_t result);

void call_guard_interrupted(struct call_guard *guard, struct guarded_stop *stop);
void call_guard_signalled(struct call_guard *guard, struct guarded_stop *stop, bool has_handler);
void call_guard_at_edge(struct call_guard *guard, struct guarded_stop *stop);
/* From the thread's next stop on: for its next few calls, and at least until that time. */
void call_guard_watch(struct call_guard *guard, uint64_t until_ns);
/* Before the thread is let go: a later run is to learn when its wait began. */
void call_guard_hand_over(const struct call_guard *guard, pid_t tid);

static inline uint64_t call_timer_deadline(const struct call_timer *timer)
{
    return timer->began_ns + timer->time_out.ns;
}

/* Whether the thread's call comes out right only if it is followed to its next edge or two. */
static inline bool call_guard_is_midway(const struct call_guard *guard)
{
    return guard->left == LEFT_REWOUND || guard->following == FOLLOWING_QUESTION;
}

/* Whether the thread is to stop at the next edge of a system call. */
static inline bool call_guard_wants_edges(const struct call_guard *guard)
{
    return guard->following != FOLLOWING_NONE || guard->left != LEFT_NOTHING ||
           guard->is_inside_call || guard->calls_to_watch;
}
