#include "target/ptrace/tracer.h"

#include "base/clock.h"
#include "target/find.h"
#include "target/signals.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <unistd.h>

static const long OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
static const uint64_t LONGEST_WAIT_FOR_STOP_NS = 10 * NS_PER_SECOND;

enum { DELAY_STEP_US = 10, LONGEST_DELAY_US = 1000 };

struct followed_thread {
    struct tracee tracee;
    bool is_unannounced; /* it stopped before its creator reported it */
    bool is_new;         /* its first stop is yet to come */
    bool is_vfork_child; /* its creator sleeps until it execs or ends */
    bool is_glanced_at;  /* its next stop is for the guest */
    siginfo_t delayed;   /* a signal that has been sent again; `si_signo` is 0 if none */
    unsigned delay_us;   /* the last one of that signal */
};

bool tracer_is_holding(const struct tracer *tracer, const struct tracee *thread)
{
    return tracer->is_holding &&
           (!tracer->held_group || tracer->hooks.group_of(thread) == tracer->held_group);
}

/* A vfork child and a delayed signal must each run their course first, if they can. */
static bool is_to_be_held(const struct tracer *tracer, const struct followed_thread *thread)
{
    return tracer_is_holding(tracer, &thread->tracee) && thread->tracee.stays_traced &&
           !thread->is_vfork_child && (!thread->delayed.si_signo || thread->tracee.is_job_stopped);
}

static void resume(struct tracer *tracer, struct followed_thread *thread, int signal)
{
    if (is_to_be_held(tracer, thread))
        trace_core_interrupt(&tracer->core, &thread->tracee);
    trace_core_resume(&tracer->core, &thread->tracee, signal);
}

/* Goes on from a held stop, unless all threads are to stay in one. */
static void leave_hold(struct tracer *tracer, struct followed_thread *thread)
{
    if (thread->tracee.is_held && !thread->is_unannounced && !is_to_be_held(tracer, thread))
        resume(tracer, thread, 0);
}

static void start_thread(struct tracer *tracer, struct followed_thread *thread)
{
    thread->is_new = thread->is_unannounced = false;
    tracer->hooks.started(tracer->hooks.context, &thread->tracee);
    leave_hold(tracer, thread);
}

static void on_creation(struct tracer *tracer, struct followed_thread *creator,
                        const struct stop *stop)
{
    struct followed_thread *const child = (struct followed_thread *)stop->child;
    if (child) {
        child->is_vfork_child = stop->clone_flags & CLONE_VFORK;
        child->is_new = true;
        tracer->hooks.created(tracer->hooks.context, &child->tracee, &creator->tracee,
                              stop->clone_flags & CLONE_VM);
    }
    resume(tracer, creator, 0);
    if (child && child->is_unannounced)
        start_thread(tracer, child);
}

static void on_exec(struct tracer *tracer, struct followed_thread *thread)
{
    if (tracer->guest)
        tracer->guest->executed(tracer->guest->context, thread->tracee.pid);
    tracer->hooks.ending(tracer->hooks.context, &thread->tracee);
    *thread = (struct followed_thread){thread->tracee};
    if (!trace_core_settle(&tracer->core, &thread->tracee))
        return;
    tracer->hooks.executed(tracer->hooks.context, &thread->tracee);
    leave_hold(tracer, thread);
}

static void on_trap(struct tracer *tracer, struct followed_thread *thread, const struct stop *stop)
{
    thread->is_unannounced |= stop->is_unannounced;
    if (!thread->is_new && !thread->is_unannounced && !is_to_be_held(tracer, thread)) {
        resume(tracer, thread, 0);
        return;
    }
    trace_core_hold(&thread->tracee);
    if (thread->is_new)
        start_thread(tracer, thread);
}

bool tracer_can_delay(const struct tracee *thread)
{
    return tgkill(thread->pid, thread->tid, 0) == 0;
}

/* Lets the thread run a little, and sends the signal again. On a busy machine the thread may get no
 * CPU meanwhile, so each delay is longer than the last. */
static void delay_signal(struct tracer *tracer, struct followed_thread *thread, int signal)
{
    const pid_t pid = thread->tracee.pid, tid = thread->tracee.tid;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &thread->delayed) != 0)
        return;
    thread->delay_us = MIN(thread->delay_us + DELAY_STEP_US, (unsigned)LONGEST_DELAY_US);
    resume(tracer, thread, 0);
    usleep(thread->delay_us);
    if (tgkill(pid, tid, signal) != 0)
        thread->delayed.si_signo = 0;
}

static void on_signal(struct tracer *tracer, struct followed_thread *thread, int signal)
{
    struct tracee *const tracee = &thread->tracee;
    tracee->is_held = true;
    if (thread->delayed.si_signo == signal) {
        ptrace(PTRACE_SETSIGINFO, tracee->tid, 0, &thread->delayed);
        thread->delayed.si_signo = 0;
    } else if (!thread->delayed.si_signo) {
        thread->delay_us = 0;
    }
    const enum signal_verdict verdict =
        tracer->hooks.signalled(tracer->hooks.context, tracee, signal);
    if (verdict == SIGNAL_DISCARD) {
        if (tracee->is_held && trace_core_settle(&tracer->core, tracee))
            leave_hold(tracer, thread);
    } else if (verdict == SIGNAL_DELAY) {
        delay_signal(tracer, thread, signal);
    } else {
        resume(tracer, thread, signal);
    }
}

static void on_call(struct tracer *tracer, struct followed_thread *thread)
{
    if (!thread->tracee.guard.is_inside_call)
        tracer->hooks.returned(tracer->hooks.context, &thread->tracee);
    resume(tracer, thread, 0);
}

void tracer_glance(struct tracer *tracer, struct tracee *thread)
{
    struct followed_thread *const followed = (struct followed_thread *)thread;
    if (thread->stays_traced && !thread->is_held && !thread->is_interrupted && !followed->is_new &&
        !followed->delayed.si_signo)
        followed->is_glanced_at = trace_core_interrupt(&tracer->core, thread);
}

static void tell_guest(const struct tracer *tracer, struct followed_thread *thread,
                       const struct stop *stop)
{
    const struct tracer_guest *const guest = tracer->guest;
    if (thread->is_glanced_at && stop->kind == STOP_TRAP)
        guest->glanced(guest->context, thread->tracee.tid, &stop->registers);
    thread->is_glanced_at = false;
    if (stop->is_intercepted && thread->tracee.pid == tracer->root)
        guest->signal_intercepted(guest->context);
}

static void on_stopped(void *context, struct tracee *tracee, const struct stop *stop)
{
    struct followed_thread *const thread = (struct followed_thread *)tracee;
    tell_guest(context, thread, stop);
    switch (stop->kind) {
    case STOP_TRAP:
        on_trap(context, thread, stop);
        break;
    case STOP_SIGNAL:
        if (stop->is_intercepted)
            resume(context, thread, 0);
        else
            on_signal(context, thread, stop->signal);
        break;
    case STOP_CALL:
        on_call(context, thread);
        break;
    case STOP_CREATION:
        on_creation(context, thread, stop);
        break;
    case STOP_EXEC:
        on_exec(context, thread);
    }
}

static bool is_last_of_process(const struct tracer *tracer, const struct tracee *thread)
{
    if (thread->tid != thread->pid && trace_core_find(&tracer->core, thread->pid))
        return false;
    map_for_each (entry, &tracer->core.threads)
        if (entry->pointer != thread && ((const struct tracee *)entry->pointer)->pid == thread->pid)
            return false;
    return true;
}

static int status_at_exit_stop(pid_t tid)
{
    siginfo_t info;
    unsigned long status = 0;
    return ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 &&
                   info.si_code == (SIGTRAP | PTRACE_EVENT_EXIT << 8) &&
                   ptrace(PTRACE_GETEVENTMSG, tid, 0, &status) == 0
               ? (int)status
               : -1;
}

static void on_ending(void *context, struct tracee *tracee)
{
    const struct tracer *const tracer = context;
    const struct tracer_guest *const guest = tracer->guest;
    if (guest && guest->thread_exiting)
        guest->thread_exiting(guest->context, tracee);
    if (guest && guest->exiting && is_last_of_process(tracer, tracee))
        guest->exiting(guest->context, tracee, status_at_exit_stop(tracee->tid));
    tracer->hooks.ending(tracer->hooks.context, tracee);
}

static void begin(struct tracer *tracer, pid_t root, struct launch *launch)
{
    signals_hold();
    tracer->root = root;
    tracer->core.policy = (struct trace_policy){
        .context = tracer,
        .tracee_size = sizeof(struct followed_thread),
        .stopped = on_stopped,
        .ending = on_ending,
        .intercepted_signal = tracer->guest ? tracer->guest->intercepted_signal : 0,
        .keeps_unannounced = true,
        .launch = launch,
    };
}

struct error *tracer_follow_launch(struct tracer *tracer, struct launch *launch)
{
    begin(tracer, launch->pid, launch);
    const int refusal = trace_core_seize(&tracer->core, launch->pid, launch->pid, OPTIONS);
    if (refusal)
        return explain_ptrace_refusal(launch->pid, refusal);
    trace_core_find(&tracer->core, launch->pid)->stays_traced = true;
    signals_hold_also(SIGTSTP);
    return NULL;
}

const struct tracee *tracer_thread_of(const struct tracer *tracer, pid_t pid)
{
    const struct tracee *const leader = trace_core_find(&tracer->core, pid);
    if (leader)
        return leader;
    map_for_each (entry, &tracer->core.threads)
        if (((const struct tracee *)entry->pointer)->pid == pid)
            return entry->pointer;
    return NULL;
}

/* Threads that are not traced yet may make more, so the list is read until it has nothing new. */
struct error *tracer_attach_also(struct tracer *tracer, pid_t pid)
{
    const struct map *const threads = &tracer->core.threads;
    int refusal = 0;
    for (size_t known = SIZE_MAX; known != threads->count && !refusal;) {
        AUTO_FREE struct pid_list tids = {0};
        proc_list_threads(pid, &tids);
        known = threads->count;
        refusal = trace_core_seize_and_interrupt(&tracer->core, pid, &tids, OPTIONS);
    }
    return refusal || !tracer_thread_of(tracer, pid) ? explain_ptrace_refusal(pid, refusal ?: ESRCH)
                                                     : NULL;
}

struct error *tracer_attach(struct tracer *tracer, pid_t pid, struct launch *launch)
{
    begin(tracer, pid, launch);
    if (launch)
        signals_hold_also(SIGTSTP);
    return tracer_attach_also(tracer, pid);
}

/* Serves the events that wait; if there are none, sleeps until there is one or a signal. */
static void serve(struct tracer *tracer, uint64_t deadline_ns)
{
    if (trace_core_collect(&tracer->core)) {
        trace_core_expire(&tracer->core, clock_now_ns());
        signals_poll();
        return;
    }
    const size_t interrupted = tracer->core.interrupted;
    const uint64_t wake_ns = trace_core_expire(&tracer->core, clock_now_ns());
    /* That may have found the end of a thread that the caller waits for. */
    if (tracer->core.interrupted >= interrupted)
        trace_core_sleep(MIN(wake_ns, deadline_ns ?: UINT64_MAX));
}

static const struct tracee *thread_of_root(const struct tracer *tracer)
{
    return tracer_thread_of(tracer, tracer->root);
}

/* On Ctrl-Z profkit stops after its command, whose handler could not run otherwise. */
static void follow_suspension(struct tracer *tracer)
{
    tracer->is_suspend_wanted |= signals_take_count(SIGTSTP) > 0;
    const struct tracee *const thread = tracer->is_suspend_wanted ? thread_of_root(tracer) : NULL;
    if (thread && thread->is_job_stopped) {
        tracer->is_suspend_wanted = false;
        raise(SIGSTOP);
    }
}

bool tracer_run(struct tracer *tracer, uint64_t deadline_ns)
{
    const struct launch *const launch = tracer->core.policy.launch;
    while (!tracer->is_return_wanted && !signals_end_requested() &&
           !(tracer->is_end_wanted && *tracer->is_end_wanted) &&
           (!deadline_ns || clock_now_ns() < deadline_ns) &&
           (launch ? !launch->has_ended : thread_of_root(tracer) != NULL)) {
        const struct tracer_guest *const guest = tracer->guest;
        const uint64_t turn_ns = guest ? guest->take_turn(guest->context, tracer) : UINT64_MAX;
        serve(tracer, MIN(turn_ns, deadline_ns ?: UINT64_MAX));
        if (launch)
            follow_suspension(tracer);
    }
    const bool is_early = tracer->is_return_wanted;
    tracer->is_return_wanted = false;
    return is_early;
}

static bool are_all_held(const struct tracer *tracer)
{
    map_for_each (entry, &tracer->core.threads)
        if (!((const struct tracee *)entry->pointer)->is_held &&
            tracer_is_holding(tracer, entry->pointer))
            return false;
    return true;
}

bool tracer_hold(struct tracer *tracer, const void *group)
{
    tracer->held_group = group;
    tracer->is_holding = true;
    map_for_each (entry, &tracer->core.threads) {
        struct followed_thread *const thread = entry->pointer;
        if (!thread->tracee.is_held && !thread->tracee.is_interrupted &&
            is_to_be_held(tracer, thread))
            trace_core_interrupt(&tracer->core, &thread->tracee);
    }
    const uint64_t deadline_ns = clock_now_ns() + LONGEST_WAIT_FOR_STOP_NS;
    while (!are_all_held(tracer) && clock_now_ns() < deadline_ns)
        serve(tracer, deadline_ns);
    return are_all_held(tracer);
}

bool tracer_ask_for_hold(struct tracer *tracer, const void *group)
{
    tracer->is_return_wanted = true;
    if (tracer->is_holding)
        return false;
    tracer->held_group = group;
    tracer->is_holding = true;
    return true;
}

void tracer_watch_call(struct tracee *thread)
{
    call_guard_watch(&thread->guard, 0);
}

void tracer_resume_all(struct tracer *tracer)
{
    tracer->is_holding = false;
    map_for_each (entry, &tracer->core.threads)
        leave_hold(tracer, entry->pointer);
}

void tracer_let_run(struct tracer *tracer, uint64_t length_ns)
{
    tracer_resume_all(tracer);
    for (const uint64_t until_ns = clock_now_ns() + length_ns; clock_now_ns() < until_ns;)
        serve(tracer, until_ns);
}

void tracer_detach(struct tracer *tracer)
{
    map_for_each (entry, &tracer->core.threads)
        ((struct tracee *)entry->pointer)->must_be_detached = true;
    tracer->core.policy = (struct trace_policy){.launch = tracer->core.policy.launch};
    trace_core_deinit(&tracer->core);
}
