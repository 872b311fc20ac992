/* Waiting for stops, and taking each through its repair to the policy. */
#include "base/clock.h"
#include "base/notice.h"
#include "target/ptrace/core/core.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    /* Asking each thread in turn is worth it after this many stops, and one more for so many
     * threads. */
    STOPS_OUT_OF_TURN = 8,
    THREADS_FOR_ANOTHER_STOP = 16,
};

static const uint64_t VERIFY_EVERY_NS = 10 * NS_PER_MS;

/* A stop's code is its signal, with the ptrace event above it. */
static int event_of(int code)
{
    return code >> 8;
}

static int signal_of(int code)
{
    return code & 0xff;
}

static bool is_job_stop(int code)
{
    return event_of(code) == PTRACE_EVENT_STOP && signal_of(code) != SIGTRAP;
}

/* `si_pid` is 0 if there is no news. False if no such thread is traced. */
static bool peek(idtype_t type, pid_t tid, siginfo_t *out)
{
    *out = (siginfo_t){0};
    return waitid(type, (id_t)tid, out, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) == 0 ||
           errno != ECHILD;
}

bool trace_core_is_tracing(pid_t tid)
{
    return peek(P_PID, tid, &(siginfo_t){0});
}

/* Only for a stop that has no signal to lose. */
static void consume_stop(pid_t tid)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL);
    /* It has been killed since, and nothing would tell of this stop again. */
    if (info.si_pid && event_of(info.si_status) == PTRACE_EVENT_EXIT)
        ptrace(PTRACE_CONT, tid, 0, 0);
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (pid_t)message;
}

static uint64_t clone_flags(pid_t tid, const struct saved_registers *saved)
{
    const int64_t call = stopped_call_number(saved);
    const uint64_t first = stopped_call_argument(saved, 0);
    if (call == SYS_clone3)
        return (uint64_t)ptrace(PTRACE_PEEKDATA, tid, first, 0);
    return call == SYS_clone ? first : syscall_implied_clone_flags(call);
}

/* A new thread's first stop and its creator's come in either order. */
static void note_creation(struct trace_core *core, const struct tracee *creator, struct stop *stop)
{
    const pid_t tid = event_message(creator->tid);
    stop->clone_flags = clone_flags(creator->tid, &stop->registers);
    const struct tracee *const known = trace_core_find(core, tid);
    const bool has_started = known && !known->is_held;
    /* A child that was killed at birth may have been reaped already. */
    if (!tid || (!known && !peek(P_PID, tid, &(siginfo_t){0})))
        return;
    stop->child = trace_core_add(core, stop->clone_flags & CLONE_THREAD ? creator->pid : tid, tid);
    stop->child->stays_traced = true;
    if (stop->clone_flags & CLONE_THREAD && creator->guard.calls_to_watch && !has_started)
        call_guard_watch(&stop->child->guard, creator->guard.watch_until_ns);
    if (core->linger_until_ns && !has_started)
        stop->child->is_leaving = stop->child->must_be_detached = true;
}

static void note_exec(struct trace_core *core, struct tracee *tracee)
{
    const pid_t former = event_message(tracee->tid);
    if (former != tracee->tid)
        trace_core_forget(core, trace_core_find(core, former));
    tracee->guard = (struct call_guard){0};
}

static enum stop_kind kind_of(int code)
{
    switch (event_of(code)) {
    case 0:
        return code == SYSCALL_STOP ? STOP_CALL : STOP_SIGNAL;
    case PTRACE_EVENT_STOP:
        return STOP_TRAP;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    default:
        return STOP_CREATION;
    }
}

/* While the first process of a PID namespace is traced, a fault does not kill it: the kernel drops
 * the signal, and the instruction faults again for ever. */
static bool is_fatal_only_untraced(pid_t tid, int signal)
{
    siginfo_t info;
    struct proc_status status;
    return signal_may_be_fault(signal) && ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 &&
           info.si_code > 0 && proc_read_status(tid, &status) && status.inner_pid == 1;
}

static void guard_signal(struct trace_core *core, struct tracee *tracee,
                         struct guarded_stop *guarded, int signal)
{
    const bool has_handler = signal && proc_has_handler(tracee->tid, signal);
    call_guard_signalled(&tracee->guard, guarded, has_handler);
    if (!signal || has_handler)
        return;
    trace_core_note_unhandled(core, tracee, signal);
    if (is_fatal_only_untraced(tracee->tid, signal))
        tracee->stays_traced = false;
}

static void tell_of_hidden_time_out(struct trace_core *core, pid_t tid)
{
    if (!core->has_told_of_hidden_time_out)
        notice("the time-out of a socket call in thread %d cannot be read here, so each stop or "
               "ignored signal begins it afresh; allow profkit pidfd_getfd",
               tid);
    core->has_told_of_hidden_time_out = true;
}

static void note_deadline(struct trace_core *core, const struct call_timer *timer)
{
    if (timer->state == TIMER_RUNNING)
        core->next_deadline_ns =
            MIN(core->next_deadline_ns ?: UINT64_MAX, call_timer_deadline(timer));
}

static void guard_call(struct trace_core *core, struct tracee *tracee, const struct stop *stop,
                       bool was_asked_for)
{
    struct call_guard *const guard = &tracee->guard;
    struct guarded_stop guarded = {tracee->tid, stop->registers, was_asked_for};
    if (stop->kind == STOP_TRAP)
        call_guard_interrupted(guard, &guarded);
    else if (stop->kind == STOP_SIGNAL)
        guard_signal(core, tracee, &guarded, stop->signal);
    else if (stop->kind == STOP_CALL)
        call_guard_at_edge(guard, &guarded);
    if (guarded.needs_interrupt)
        trace_core_interrupt(core, tracee);
    core->calls_cut_short += guarded.is_cut_short;
    if (guarded.has_hidden_time_out)
        tell_of_hidden_time_out(core, tracee->tid);
    note_deadline(core, &guard->timer);
}

static void on_stop(struct trace_core *core, pid_t tid, int code)
{
    const struct trace_policy *const policy = &core->policy;
    struct tracee *const known = trace_core_find(core, tid);
    struct tracee *const tracee = known ?: trace_core_add(core, tid, tid);
    struct stop stop = {kind_of(code), .is_unannounced = !known};
    tracee->stays_traced |= !known && policy->keeps_unannounced;
    tracee->is_job_stopped = is_job_stop(code);
    tracee->is_stopped_mid_call = stop.kind == STOP_CREATION || stop.kind == STOP_EXEC;
    const bool was_asked_for = trace_core_take_interrupt(core, tracee);
    /* If it has taken over the main thread's id, the kernel wants this stop consumed first. */
    if (stop.kind == STOP_EXEC)
        consume_stop(tid);
    if (!saved_registers_read(tid, &stop.registers))
        return; /* killed meanwhile */

    if (stop.kind == STOP_SIGNAL) {
        stop.is_intercepted = code == policy->intercepted_signal && tracee->stays_traced;
        stop.signal = stop.is_intercepted ? 0 : code;
    } else if (stop.kind == STOP_CREATION) {
        note_creation(core, tracee, &stop);
    } else if (stop.kind == STOP_EXEC) {
        note_exec(core, tracee);
    }
    guard_call(core, tracee, &stop, was_asked_for);
    if (policy->stopped)
        policy->stopped(policy->context, tracee, &stop);
    else
        trace_core_resume(core, tracee, stop.signal);
}

static void on_end(struct trace_core *core, pid_t tid)
{
    int status = 0;
    struct launch *const launch = core->policy.launch;
    if (core->policy.reaping)
        core->policy.reaping(core->policy.context, tid);
    if (waitpid(tid, &status, WNOHANG | __WALL) == tid && launch && launch->pid == tid)
        launch_record_end(launch, status);
    trace_core_forget(core, trace_core_find(core, tid));
}

/* A thread that calls exec takes the id of its process well before it reports that. Without a
 * record under that id, the process would seem to have ended meanwhile. */
static void on_vanished(struct trace_core *core, struct tracee *tracee)
{
    struct proc_status status;
    if (tracee && !trace_core_find(core, tracee->pid) && proc_read_status(tracee->pid, &status) &&
        status.tracer == gettid())
        trace_core_add(core, tracee->pid, tracee->pid)->stays_traced = tracee->stays_traced;
    trace_core_forget(core, tracee);
}

static bool collect_one(struct trace_core *core, idtype_t type, pid_t tid)
{
    siginfo_t info;
    /* A main thread that another replaces by an exec goes without a word. */
    if (!peek(type, tid, &info) && type == P_PID)
        on_vanished(core, trace_core_find(core, tid));
    if (!info.si_pid)
        return false;
    if (info.si_code != CLD_TRAPPED) {
        on_end(core, info.si_pid);
    } else if (event_of(info.si_status) == PTRACE_EVENT_EXIT) {
        trace_core_forget(core, trace_core_find(core, info.si_pid));
        ptrace(PTRACE_DETACH, info.si_pid, 0, 0);
    } else {
        on_stop(core, info.si_pid, info.si_status);
    }
    return true;
}

static void collect_each_once(struct trace_core *core, bool only_if_interrupted)
{
    AUTO_FREE struct pid_list tids = {0};
    map_for_each (entry, &core->threads)
        if (!only_if_interrupted || ((const struct tracee *)entry->pointer)->is_interrupted)
            vector_push(&tids, (pid_t)entry->key);
    vector_for_each (tid, &tids)
        collect_one(core, P_PID, *tid);
}

/* The kernel always names the same threads first, and in a storm of signals they have stopped again
 * by then. So after a while each thread gets its turn. */
static bool collect(struct trace_core *core, bool only_while_interrupted)
{
    const size_t most = STOPS_OUT_OF_TURN + core->threads.count / THREADS_FOR_ANOTHER_STOP;
    for (size_t served = 0; served < most && !core->has_unseen_ends; served++)
        if ((only_while_interrupted && !core->interrupted) || !collect_one(core, P_ALL, 0))
            return served > 0;
    core->has_unseen_ends = false;
    collect_each_once(core, false);
    /* Threads that are not listed may wait behind those, and send nothing more. */
    kill(getpid(), SIGCHLD);
    return true;
}

bool trace_core_collect(struct trace_core *core)
{
    return collect(core, false);
}

void trace_core_collect_interrupted(struct trace_core *core)
{
    collect(core, true);
}

static void end_overdue_waits(struct trace_core *core, uint64_t now_ns)
{
    core->next_deadline_ns = 0;
    map_for_each (entry, &core->threads) {
        struct tracee *const tracee = entry->pointer;
        struct call_guard *const guard = &tracee->guard;
        if (guard->timer.state != TIMER_RUNNING || call_timer_deadline(&guard->timer) > now_ns) {
            note_deadline(core, &guard->timer);
            continue;
        }
        guard->timer.state = TIMER_EXPIRED;
        /* One that is not inside the wait is interrupted at its entry. */
        if (guard->is_inside_call && !trace_core_interrupt(core, tracee))
            *guard = (struct call_guard){0}; /* an untraced thread has replaced it by an exec */
    }
}

uint64_t trace_core_expire(struct trace_core *core, uint64_t now_ns)
{
    if (core->interrupted && now_ns >= core->verify_ns) {
        collect_each_once(core, true);
        core->verify_ns = now_ns + VERIFY_EVERY_NS;
    }
    if (core->next_deadline_ns && now_ns >= core->next_deadline_ns)
        end_overdue_waits(core, now_ns);
    return core->next_deadline_ns ?: UINT64_MAX;
}

void trace_core_sleep(uint64_t until_ns)
{
    const uint64_t now_ns = clock_now_ns();
    const struct timespec left = clock_timespec(until_ns - MIN(now_ns, until_ns));
    ppoll(&(struct pollfd){signals_hold(), POLLIN}, 1, until_ns == UINT64_MAX ? NULL : &left, NULL);
    signals_poll();
}

void trace_core_hold(struct tracee *tracee)
{
    tracee->is_held = true;
    consume_stop(tracee->tid);
}

/* The end of a main thread is not reported before that of the others. */
static bool has_ended_unreported(pid_t tid)
{
    struct proc_status status;
    return !proc_read_status(tid, &status) || strchr("ZX", status.state);
}

/* Resumes the thread with `request`, and returns the code of its next stop. 0 if it has ended,
 * which is left for `collect` to see. */
static int step(struct trace_core *core, struct tracee *tracee, enum __ptrace_request request,
                int signal)
{
    tracee->is_held = tracee->is_stopped_mid_call = false;
    trace_core_shield(core, tracee);
    if (ptrace(request, tracee->tid, 0, (long)signal) != 0)
        return 0;
    const uint64_t suspect_ns = clock_now_ns() + VERIFY_EVERY_NS;
    siginfo_t info;
    while (peek(P_PID, tracee->tid, &info) && !info.si_pid) {
        const uint64_t now_ns = clock_now_ns();
        if (now_ns >= suspect_ns && has_ended_unreported(tracee->tid))
            return 0;
        trace_core_sleep(now_ns + VERIFY_EVERY_NS);
    }
    const int event = event_of(info.si_status);
    if (info.si_code != CLD_TRAPPED || event == PTRACE_EVENT_EXIT || event == PTRACE_EVENT_EXEC)
        return 0;
    trace_core_take_interrupt(core, tracee);
    return info.si_status;
}

static int signal_to_pass_on(int code)
{
    return kind_of(code) == STOP_SIGNAL ? code : 0;
}

bool trace_core_settle(struct trace_core *core, struct tracee *tracee)
{
    tracee->is_held = false;
    int code = 0;
    do {
        if (!trace_core_interrupt(core, tracee))
            return false;
        code = step(core, tracee, PTRACE_CONT, signal_to_pass_on(code));
    } while (code && kind_of(code) != STOP_TRAP);
    if (!code)
        return false;
    tracee->is_job_stopped = is_job_stop(code);
    trace_core_hold(tracee);
    return true;
}

bool trace_core_run_one_call(struct trace_core *core, struct tracee *tracee)
{
    for (int edges = 0, code = 0; edges < 2; edges += code == SYSCALL_STOP) {
        code = step(core, tracee, PTRACE_SYSCALL, signal_to_pass_on(code));
        if (!code)
            return false;
    }
    return true;
}
