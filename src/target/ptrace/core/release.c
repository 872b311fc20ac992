/* Letting one thread go on. */
#include "base/notice.h"
#include "target/ptrace/core/core.h"

#include <sys/ptrace.h>

bool trace_core_lingers(const struct trace_core *core, const struct tracee *tracee)
{
    const struct call_timer *const timer = &tracee->guard.timer;
    return tracee->guard.following == FOLLOWING_WAIT && !tracee->is_job_stopped &&
           timer->state != TIMER_UNKNOWN && call_timer_deadline(timer) <= core->linger_until_ns;
}

static void hand_over(struct trace_core *core, const struct tracee *tracee)
{
    const struct call_guard *const guard = &tracee->guard;
    call_guard_hand_over(guard, tracee->tid);
    if (guard->following != FOLLOWING_WAIT || !guard->timer.is_inherited ||
        core->has_told_of_long_wait)
        return;
    notice("this run and an earlier one have both restarted a wait in thread %d, so it may last up "
           "to three times its time-out",
           tracee->tid);
    core->has_told_of_long_wait = true;
}

void trace_core_resume(struct trace_core *core, struct tracee *tracee, int signal)
{
    struct call_guard *const guard = &tracee->guard;
    const bool is_to_go = tracee->is_leaving && !trace_core_lingers(core, tracee);
    const bool is_midway = call_guard_is_midway(guard) && !tracee->is_job_stopped;
    /* Detaching wakes a thread as a signal does, so it must not happen at the entry of a call. */
    const bool detaches =
        !tracee->is_interrupted && !guard->is_inside_call && !is_midway &&
        (is_to_go || (!tracee->stays_traced && guard->following == FOLLOWING_NONE));
    tracee->is_held = false;
    if (is_to_go && !detaches && !is_midway)
        trace_core_interrupt(core, tracee);
    if (detaches)
        hand_over(core, tracee);
    if (core->policy.releasing && !tracee->is_job_stopped)
        core->policy.releasing(core->policy.context, tracee->tid);
    /* Last of all, as it does not see a signal that comes after it. */
    trace_core_shield(core, tracee);
    if (detaches) {
        ptrace(PTRACE_DETACH, tracee->tid, 0, (long)signal);
        trace_core_forget(core, tracee);
    } else if (tracee->is_job_stopped) {
        ptrace(PTRACE_LISTEN, tracee->tid, 0, 0);
    } else {
        const bool wants_edges = call_guard_wants_edges(guard);
        guard->is_inside_call |= wants_edges && tracee->is_stopped_mid_call;
        ptrace(wants_edges ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, 0, (long)signal);
    }
}
