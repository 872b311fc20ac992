#include "target/ptrace/repair/call_guard.h"

#include "base/clock.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/ptrace/repair/interrupted_call.h"
#include "target/ptrace/repair/transfer.h"
#include "target/ptrace/repair/wait_note.h"

#include <errno.h>

enum {
    CALLS_WATCHED = 4, /* each costs the thread two stops */
    MOST_BARE_RESTARTS = 2,
};

bool call_is_unfinished(int64_t result)
{
    return result == -EINTR || (result <= RESULT_FIRST_RESTART && result >= RESULT_LAST_RESTART);
}

static void stop_following(struct call_guard *guard)
{
    guard->following = FOLLOWING_NONE;
    guard->timer = (struct call_timer){0};
}

/* Returns whether the call has a time-out. */
static bool start_timer(struct call_timer *timer, const struct guarded_stop *stop,
                        uint64_t began_ns)
{
    const struct time_out time_out = time_out_of_call(stop->tid, &stop->registers);
    if (!time_out.ns && !time_out.hidden_option)
        return false;
    const uint64_t noted_ns = wait_note_find(stop->tid, &stop->registers);
    *timer = (struct call_timer){time_out.ns ? TIMER_RUNNING : TIMER_TO_ASK, time_out,
                                 MIN(noted_ns ?: began_ns, began_ns), stop->registers, noted_ns};
    return true;
}

/* `began_ns` is the latest that the call can have begun. Returns whether it is restarted. */
static bool repair(struct call_guard *guard, struct guarded_stop *stop, uint64_t began_ns)
{
    if (guard->left == LEFT_FINISHED)
        return false;
    const int64_t number = stopped_call_number(&stop->registers);
    const enum call_repair outcome = interrupted_call_repair(stop->tid, &stop->registers);
    stop->is_cut_short = outcome == CALL_CUT_SHORT;
    if (outcome == CALL_CONTINUED || outcome == CALL_IN_DOUBT) {
        guard->following = outcome == CALL_CONTINUED ? FOLLOWING_TRANSFER : FOLLOWING_QUESTION;
        guard->call_number = number;
    } else if (outcome == CALL_OVER) {
        guard->left = LEFT_FINISHED;
    } else if (outcome == CALL_RESTARTED) {
        if (stopped_call_is_inferred(&stop->registers))
            guard->left = LEFT_REWOUND;
        guard->calls_to_watch = MAX(guard->calls_to_watch, 1);
        if (guard->following == FOLLOWING_NONE && start_timer(&guard->timer, stop, began_ns))
            guard->following = FOLLOWING_WAIT;
    }
    return outcome == CALL_RESTARTED;
}

void call_guard_interrupted(struct call_guard *guard, struct guarded_stop *stop)
{
    guard->is_inside_call = false;
    repair(guard, stop, clock_now_ns());
}

void call_guard_signalled(struct call_guard *guard, struct guarded_stop *stop, bool has_handler)
{
    guard->is_inside_call = false;
    guard->bare_restarts = 0;
    if (!has_handler) {
        repair(guard, stop, clock_now_ns());
        return;
    }
    if ((guard->following == FOLLOWING_TRANSFER || guard->following == FOLLOWING_QUESTION) &&
        transfer_leave(stop->tid, guard->call_number, 0, &stop->registers))
        saved_registers_write(stop->tid, &stop->registers);
    if (guard->left == LEFT_REWOUND) {
        stopped_call_set_result(&stop->registers, -EINTR);
        saved_registers_write(stop->tid, &stop->registers);
    }
    guard->left = LEFT_NOTHING;
    stop_following(guard);
}

/* Or a signal's stop would continue it. */
static void finish(struct call_guard *guard, struct guarded_stop *stop)
{
    stopped_call_forget(&stop->registers);
    guard->left = STOPS_HIDE_CALLS ? LEFT_FINISHED : LEFT_NOTHING;
}

static void at_entry(struct call_guard *guard, struct guarded_stop *stop)
{
    struct call_timer *const timer = &guard->timer;
    guard->is_call_shaken = stop->was_asked_for;
    guard->entered_ns = clock_now_ns();
    stop->needs_interrupt = timer->state == TIMER_EXPIRED;
    if (timer->state != TIMER_TO_ASK)
        return;
    timer->call = stop->registers;
    stop->has_hidden_time_out =
        !time_out_ask(stop->tid, &stop->registers, timer->time_out.hidden_option);
    timer->state = stop->has_hidden_time_out ? TIMER_UNKNOWN : TIMER_ASKING;
}

/* Leaves the registers as if the thread's own call had been interrupted once more. */
static void take_answer(struct call_timer *timer, struct guarded_stop *stop)
{
    timer->time_out.ns = time_out_answer(stop->tid, &stop->registers);
    timer->state = timer->time_out.ns ? TIMER_RUNNING : TIMER_UNKNOWN;
    stop->registers = timer->call;
    stopped_call_set_result(&stop->registers, -EINTR);
}

static bool is_overdue(const struct call_timer *timer)
{
    return timer->state == TIMER_EXPIRED ||
           (timer->state == TIMER_RUNNING && clock_now_ns() >= call_timer_deadline(timer));
}

/* The thread is out of the stub before its frame changes, so its count is always right. */
static void at_exit_of_transfer(struct call_guard *guard, struct guarded_stop *stop)
{
    const int64_t result = stopped_call_result(&stop->registers);
    struct call_timer timer = result > 0 ? (struct call_timer){0} : guard->timer;
    /* Only a socket with a time-out fails in this way. */
    if (result == -EINTR && timer.state == TIMER_OFF)
        start_timer(&timer, stop, guard->entered_ns);
    const bool goes_on = result > 0 || (call_is_unfinished(result) && !is_overdue(&timer));
    stop_following(guard);
    if (!transfer_leave(stop->tid, guard->call_number, result, &stop->registers))
        return;
    if (!goes_on)
        finish(guard, stop);
    if (saved_registers_write(stop->tid, &stop->registers) && goes_on)
        repair(guard, stop, guard->entered_ns);
    if (guard->following == FOLLOWING_TRANSFER)
        guard->timer = timer;
}

static void at_exit_of_question(struct call_guard *guard, struct guarded_stop *stop)
{
    const uint64_t top = transfer_answer(stop->tid, &stop->registers);
    stop_following(guard);
    if (!transfer_leave(stop->tid, guard->call_number, 0, &stop->registers))
        return;
    if (top && stopped_call_find_signal_frame(&stop->registers, top, target_reader, &stop->tid))
        finish(guard, stop);
    if (saved_registers_write(stop->tid, &stop->registers))
        repair(guard, stop, guard->entered_ns);
}

/* Whether the tracer, or a signal that another thread has taken, may have ended the call. */
static bool may_be_disturbed(const struct call_guard *guard, const struct guarded_stop *stop)
{
    return guard->is_call_shaken || stop->was_asked_for ||
           guard->watch_until_ns > guard->entered_ns;
}

/* KVM, FUSE and seccomp return EINTR without any signal, and may do so however often they are
 * asked. */
static bool is_own_eintr(struct call_guard *guard, const struct guarded_stop *stop)
{
    if (stopped_call_result(&stop->registers) != -EINTR)
        guard->bare_restarts = 0;
    else if (!may_be_disturbed(guard, stop))
        guard->bare_restarts++;
    const bool is_own = guard->bare_restarts > MOST_BARE_RESTARTS;
    if (is_own)
        guard->bare_restarts = 0;
    return is_own;
}

static void at_exit(struct call_guard *guard, struct guarded_stop *stop)
{
    const int64_t result = stopped_call_result(&stop->registers);
    if (call_is_unfinished(result) && is_overdue(&guard->timer)) {
        stopped_call_set_result(&stop->registers, guard->timer.time_out.result);
        saved_registers_write(stop->tid, &stop->registers);
        stop_following(guard);
        return;
    }
    if (!call_is_unfinished(result))
        stop_following(guard);
    /* The kernel restarts a call only where it looks for signals, as an interrupt makes it. */
    if (call_is_unfinished(result) || may_be_disturbed(guard, stop))
        stop->needs_interrupt = repair(guard, stop, guard->entered_ns);
}

void call_guard_at_edge(struct call_guard *guard, struct guarded_stop *stop)
{
    guard->is_inside_call = !guard->is_inside_call;
    guard->left = LEFT_NOTHING;
    if (guard->is_inside_call) {
        at_entry(guard, stop);
        return;
    }
    /* Only the return from a handler is no call at its exit. */
    if (stopped_call_is_inferred(&stop->registers))
        finish(guard, stop);
    if (guard->timer.state == TIMER_ASKING)
        take_answer(&guard->timer, stop);
    const bool keeps_its_eintr = is_own_eintr(guard, stop);
    const bool is_finished =
        keeps_its_eintr || !call_is_unfinished(stopped_call_result(&stop->registers));
    if (guard->following == FOLLOWING_TRANSFER)
        at_exit_of_transfer(guard, stop);
    else if (guard->following == FOLLOWING_QUESTION)
        at_exit_of_question(guard, stop);
    else if (keeps_its_eintr)
        stop_following(guard);
    else
        at_exit(guard, stop);
    const bool must_go_on = guard->calls_to_watch == 1 && clock_now_ns() < guard->watch_until_ns;
    if (is_finished && guard->calls_to_watch && !must_go_on)
        guard->calls_to_watch--;
}

void call_guard_watch(struct call_guard *guard, uint64_t until_ns)
{
    guard->calls_to_watch = CALLS_WATCHED;
    guard->watch_until_ns = MAX(guard->watch_until_ns, until_ns);
}

void call_guard_hand_over(const struct call_guard *guard, pid_t tid)
{
    if (guard->following == FOLLOWING_WAIT)
        wait_note_leave(tid, &guard->timer.call, guard->timer.began_ns);
}
