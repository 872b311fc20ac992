#include "target/ptrace/repair/call_guard.h"

#include "base/clock.h"
#include "target/proc.h"
#include "target/ptrace/repair/interrupted_call.h"
#include "target/ptrace/repair/transfer.h"

#include <errno.h>

enum { CALLS_WATCHED_AFTER_SIGNAL = 4 }; /* each costs the thread two stops */

static bool is_unfinished(int64_t result)
{
    return result == -EINTR || (result <= RESULT_FIRST_RESTART && result >= RESULT_LAST_RESTART);
}

/* A wait that is restarted is followed if `began_ns` is not 0. Returns whether there was one. */
static bool repair(struct call_guard *guard, struct guarded_stop *stop, uint64_t began_ns)
{
    const int64_t number = stopped_call_number(&stop->registers);
    const enum call_repair outcome = interrupted_call_repair(stop->tid, &stop->registers);
    uint64_t time_out_ns = 0;
    stop->is_cut_short = outcome == CALL_CUT_SHORT;
    if (outcome == CALL_CONTINUED) {
        guard->following = FOLLOWING_TRANSFER;
        guard->call_number = number;
    } else if (outcome == CALL_RESTARTED && began_ns && guard->following == FOLLOWING_NONE &&
               interrupted_call_time_out(stop->tid, &stop->registers, &time_out_ns,
                                         &guard->result_at_deadline)) {
        guard->following = FOLLOWING_WAIT;
        guard->deadline_ns = began_ns + time_out_ns;
    }
    return outcome == CALL_RESTARTED;
}

/* Takes the thread out of the stub, as if its own call had moved `more` further bytes. */
static bool leave_transfer(struct call_guard *guard, struct guarded_stop *stop, uint64_t more)
{
    guard->following = FOLLOWING_NONE;
    return transfer_leave(stop->tid, guard->call_number, more, &stop->registers) &&
           saved_registers_write(stop->tid, &stop->registers);
}

void call_guard_interrupted(struct call_guard *guard, struct guarded_stop *stop, bool may_recur)
{
    guard->is_inside_call = false;
    repair(guard, stop, may_recur ? clock_now_ns() : 0);
}

void call_guard_signalled(struct call_guard *guard, struct guarded_stop *stop, int signal)
{
    guard->is_inside_call = false;
    if (stopped_call_number(&stop->registers) < 0 && guard->following == FOLLOWING_NONE)
        return;
    if (signal && proc_has_handler(stop->tid, signal)) {
        if (guard->following == FOLLOWING_TRANSFER)
            leave_transfer(guard, stop, 0);
        guard->following = FOLLOWING_NONE;
        return;
    }
    /* A followed wait has been restarted already, at its exit. */
    const bool was_restarted =
        call_guard_wants_edges(guard) &&
        stopped_call_result(&stop->registers) == RESULT_RESTART_UNLESS_HANDLED;
    stop->is_false_alarm = repair(guard, stop, clock_now_ns()) || was_restarted;
    if (stop->is_false_alarm)
        guard->calls_to_watch = CALLS_WATCHED_AFTER_SIGNAL;
}

static void at_entry(struct call_guard *guard, struct guarded_stop *stop)
{
    guard->is_call_shaken = stop->was_asked_for;
    guard->entered_ns = clock_now_ns();
    stop->needs_interrupt = guard->following == FOLLOWING_WAIT && !guard->deadline_ns;
}

static void at_exit(struct call_guard *guard, struct guarded_stop *stop)
{
    const int64_t result = stopped_call_result(&stop->registers);
    if (guard->following == FOLLOWING_TRANSFER) {
        /* The thread is out of the stub before its frame changes, so its count is always right. */
        if (leave_transfer(guard, stop, (uint64_t)MAX(result, 0)) &&
            (result > 0 || is_unfinished(result)))
            repair(guard, stop, 0);
        return;
    }
    const bool is_overdue =
        guard->following == FOLLOWING_WAIT && clock_now_ns() >= guard->deadline_ns;
    if (is_overdue || !is_unfinished(result))
        guard->following = FOLLOWING_NONE;
    if (is_overdue && is_unfinished(result)) {
        stopped_call_set_result(&stop->registers, guard->result_at_deadline);
        saved_registers_write(stop->tid, &stop->registers);
    } else if (!is_overdue &&
               (is_unfinished(result) || guard->is_call_shaken || stop->was_asked_for)) {
        /* The kernel restarts a call only where it looks for signals, as an interrupt makes it. */
        stop->needs_interrupt = repair(guard, stop, guard->entered_ns);
    }
    if (guard->following == FOLLOWING_NONE && guard->calls_to_watch)
        guard->calls_to_watch--;
}

void call_guard_at_edge(struct call_guard *guard, struct guarded_stop *stop)
{
    guard->is_inside_call = !guard->is_inside_call;
    if (guard->is_inside_call)
        at_entry(guard, stop);
    else
        at_exit(guard, stop);
}
