/* Letting threads go on, and letting go of them. */
#include "base/clock.h"
#include "target/ptrace/core/core.h"

#include <signal.h>
#include <sys/ptrace.h>

static const uint64_t PATIENCE_AT_THE_END_NS = 200 * NS_PER_MS;

static bool is_wary(const struct trace_core *core)
{
    return core->wary_until_ns && clock_now_ns() < core->wary_until_ns;
}

/* Whether the thread, once it runs, would take a signal without a handler from its process. */
static bool would_take_shared_signal(pid_t tid)
{
    const struct __ptrace_peeksiginfo_args first = {.flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1};
    struct proc_status status;
    return ptrace(PTRACE_PEEKSIGINFO, tid, &first, &(siginfo_t){0}) > 0 &&
           proc_read_status(tid, &status) && (status.pending & ~status.blocked & ~status.caught);
}

/* The thread that such a signal has woken would find none, and return EINTR without a stop. */
static void shield_siblings(struct trace_core *core, const struct tracee *tracee)
{
    if (core->threads.count == 1 || !would_take_shared_signal(tracee->tid))
        return;
    map_for_each (entry, &core->threads) {
        struct tracee *const sibling = entry->pointer;
        struct proc_status status;
        if (sibling != tracee && sibling->pid == tracee->pid && !sibling->is_held &&
            !sibling->is_interrupted && sibling->guard.following == FOLLOWING_NONE &&
            proc_read_status(sibling->tid, &status) && status.state == 'R')
            trace_core_interrupt(core, sibling);
    }
}

/* Detaching wakes a thread as a signal does, so it must not happen at the entry of a call. */
static bool may_detach(const struct tracee *tracee)
{
    return !tracee->is_interrupted && !tracee->guard.is_inside_call &&
           (tracee->is_leaving ||
            (!tracee->stays_traced && tracee->guard.following == FOLLOWING_NONE));
}

void trace_core_resume(struct trace_core *core, struct tracee *tracee, int signal)
{
    const bool detaches = may_detach(tracee);
    tracee->is_held = false;
    if (!tracee->stays_traced)
        tracee->guard.calls_to_watch = 0;
    if (tracee->is_leaving && !detaches)
        trace_core_interrupt(core, tracee);
    if (tracee->shields_siblings || is_wary(core))
        shield_siblings(core, tracee);
    if (core->policy.releasing && !tracee->is_job_stopped)
        core->policy.releasing(core->policy.context, tracee->tid);
    if (detaches) {
        ptrace(PTRACE_DETACH, tracee->tid, 0, (long)signal);
        trace_core_forget(core, tracee);
    } else if (tracee->is_job_stopped) {
        ptrace(PTRACE_LISTEN, tracee->tid, 0, 0);
    } else {
        ptrace(call_guard_wants_edges(&tracee->guard) ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid,
               0, (long)signal);
    }
}

/* A thread that runs is left to the kernel, which does not disturb it, unless signals are about:
 * one might wake it just as its tracer ends. */
static void let_go(struct trace_core *core, bool of_main_threads, uint64_t deadline_ns)
{
    const bool stops_all = is_wary(core);
    AUTO_VECTOR(struct tracee *) held = {0};
    map_for_each (entry, &core->threads) {
        struct tracee *const tracee = entry->pointer;
        if ((tracee->tid == tracee->pid) != of_main_threads)
            continue;
        tracee->is_leaving = true;
        if (tracee->is_held)
            vector_push(&held, tracee);
        else if (stops_all)
            trace_core_interrupt(core, tracee);
    }
    vector_for_each (tracee, &held)
        trace_core_resume(core, *tracee, 0);
    for (trace_core_collect(core); core->interrupted && clock_now_ns() < deadline_ns;
         trace_core_collect(core))
        trace_core_sleep(clock_now_ns() + NS_PER_MS);
}

void trace_core_deinit(struct trace_core *core)
{
    const uint64_t now_ns = clock_now_ns();
    let_go(core, true, now_ns + PATIENCE_AT_THE_END_NS / 2);
    let_go(core, false, now_ns + PATIENCE_AT_THE_END_NS);
    map_for_each (entry, &core->threads)
        free(entry->pointer);
    map_deinit(&core->threads);
}
