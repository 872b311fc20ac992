#include "target/ptrace/tracer.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "target/find.h"
#include "target/proc.h"
#include "target/ptrace/interrupted_call.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const long OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
static const uint64_t LONGEST_WAIT_FOR_STOP_NS = 10 * NS_PER_SECOND;
enum { EVENTS_BETWEEN_LOOKS = 256 }; /* at the clock and at profkit's own signals */

enum { SIGNAL_DELAY_US = 20 };

static int event_of(int status)
{
    return WIFSTOPPED(status) ? status >> 16 : 0;
}

static struct tracee *find_thread(const struct tracer *tracer, pid_t tid)
{
    return map_pointer(&tracer->threads, (uint64_t)tid);
}

static struct tracee *add_thread(struct tracer *tracer, pid_t pid, pid_t tid)
{
    struct tracee *const thread = memory_zeroed(1, sizeof *thread);
    *thread = (struct tracee){tid, pid};
    map_insert(&tracer->threads, (uint64_t)tid)->pointer = thread;
    return thread;
}

static void end_thread(struct tracer *tracer, struct tracee *thread)
{
    if (!thread)
        return;
    tracer->hooks.ending(tracer->hooks.context, thread);
    map_remove(&tracer->threads, (uint64_t)thread->tid);
    free(thread);
}

bool tracee_read_registers(const struct tracee *thread, struct saved_registers *out)
{
    return saved_registers_read(thread->tid, out);
}

bool tracee_write_registers(const struct tracee *thread, const struct saved_registers *registers)
{
    return saved_registers_write(thread->tid, registers);
}

/* A restart begins a wait's time-out afresh, so a stream of ignored signals would make it endless.
 * The thread is therefore watched until the wait ends, and timed out when it is overdue. */
static void limit_wait(struct tracee *thread, struct saved_registers *saved)
{
    uint64_t time_out_ns = 0;
    int64_t result = 0;
    thread->stops_since_restart = 0;
    if (!interrupted_call_time_out(thread->tid, saved, &time_out_ns, &result)) {
        thread->wait_deadline_ns = 0;
    } else if (!thread->wait_deadline_ns) {
        thread->wait_deadline_ns = clock_now_ns() + time_out_ns;
    } else if (clock_now_ns() >= thread->wait_deadline_ns) {
        thread->wait_deadline_ns = 0;
        stopped_call_set_result(saved, result);
        tracee_write_registers(thread, saved);
    }
}

/* The first stop is the wait's start, the second its end, which may be another interruption. */
static void watch_wait(struct tracee *thread)
{
    struct saved_registers saved;
    if (++thread->stops_since_restart > 1 &&
        !(thread->stops_since_restart == 2 && tracee_read_registers(thread, &saved) &&
          stopped_call_result(&saved) == -EINTR))
        thread->wait_deadline_ns = 0;
}

/* Only being traced made the thread leave its system call, unless `signal` has a handler. */
static void repair_call(struct tracer *tracer, struct tracee *thread, int signal)
{
    struct saved_registers saved;
    struct proc_status status;
    if (!tracee_read_registers(thread, &saved) || stopped_call_number(&saved) < 0)
        return;
    if (signal && (!proc_read_status(thread->tid, &status) || status.caught >> (signal - 1) & 1)) {
        thread->wait_deadline_ns = 0;
        return;
    }
    const enum call_repair repair = interrupted_call_repair(thread->tid, &saved);
    tracer->calls_cut_short += repair == CALL_CUT_SHORT;
    if (repair == CALL_RESTARTED)
        limit_wait(thread, &saved);
}

/* A vfork child and a delayed signal must each run their course first. */
static bool is_to_be_held(const struct tracer *tracer, const struct tracee *thread)
{
    return tracer->is_holding && !thread->is_vfork_child && !thread->delayed.si_signo;
}

static void resume(const struct tracer *tracer, struct tracee *thread, int signal)
{
    thread->is_held = false;
    if (is_to_be_held(tracer, thread))
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    ptrace(thread->wait_deadline_ns ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, 0, (long)signal);
}

static void release(struct tracer *tracer, struct tracee *thread)
{
    if (thread->is_job_stopped) {
        thread->is_held = false;
        ptrace(PTRACE_LISTEN, thread->tid, 0, 0);
        return;
    }
    repair_call(tracer, thread, 0);
    resume(tracer, thread, 0);
}

/* Goes on from a held stop, unless all threads are to stay in one. */
static void leave_hold(struct tracer *tracer, struct tracee *thread)
{
    if (thread->is_held && !is_to_be_held(tracer, thread))
        release(tracer, thread);
}

static void start_thread(struct tracer *tracer, struct tracee *thread)
{
    thread->is_new = thread->is_unannounced = false;
    tracer->hooks.started(tracer->hooks.context, thread);
    leave_hold(tracer, thread);
}

static uint64_t clone_flags(const struct tracee *creator)
{
    struct saved_registers saved = {0};
    tracee_read_registers(creator, &saved);
    const int64_t call = stopped_call_number(&saved);
    const uint64_t first = stopped_call_argument(&saved, 0);
    if (call == SYS_clone3)
        return (uint64_t)ptrace(PTRACE_PEEKDATA, creator->tid, first, 0);

    return call == SYS_clone ? first : syscall_implied_clone_flags(call);
}

static void on_creation(struct tracer *tracer, struct tracee *creator)
{
    unsigned long message = 0;
    if (ptrace(PTRACE_GETEVENTMSG, creator->tid, 0, &message) != 0)
        return;
    const pid_t tid = (pid_t)message;
    const uint64_t flags = clone_flags(creator);
    struct tracee *child = find_thread(tracer, tid);
    /* A child that was killed at birth may have been reaped already. */
    siginfo_t info;
    if (!child && waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
        child = add_thread(tracer, tid, tid);
    if (child) {
        child->pid = flags & CLONE_THREAD ? creator->pid : tid;
        child->shares_memory = flags & CLONE_VM;
        child->is_vfork_child = flags & CLONE_VFORK;
        child->is_new = true;
        tracer->hooks.created(tracer->hooks.context, child, creator);
    }
    resume(tracer, creator, 0);
    if (child && child->is_unannounced)
        start_thread(tracer, child);
}

/* Whichever thread called exec now has the id of the process. */
static void on_exec(struct tracer *tracer, pid_t pid)
{
    unsigned long former = (unsigned long)pid;
    ptrace(PTRACE_GETEVENTMSG, pid, 0, &former);
    end_thread(tracer, find_thread(tracer, (pid_t)former));
    end_thread(tracer, find_thread(tracer, pid));
    struct tracee *const thread = add_thread(tracer, pid, pid);
    if (!tracer_settle(tracer, thread))
        return;
    tracer->hooks.executed(tracer->hooks.context, thread);
    if (thread->is_dismissed) {
        end_thread(tracer, thread);
        ptrace(PTRACE_DETACH, pid, 0, 0);
    } else {
        leave_hold(tracer, thread);
    }
}

static void on_trap(struct tracer *tracer, struct tracee *thread, int signal)
{
    const bool was_job_stopped = thread->is_job_stopped;
    thread->is_job_stopped = signal != SIGTRAP;
    thread->is_held = true;
    if (thread->is_unannounced)
        return;
    if (thread->is_new)
        start_thread(tracer, thread);
    else if (was_job_stopped && !thread->is_job_stopped && !tracer->is_holding)
        resume(tracer, thread, 0);
    else
        leave_hold(tracer, thread);
}

/* Lets the thread run a little, and sends the signal again. */
static void delay_signal(struct tracer *tracer, struct tracee *thread, int signal)
{
    if (ptrace(PTRACE_GETSIGINFO, thread->tid, 0, &thread->delayed) != 0)
        return;
    resume(tracer, thread, 0);
    usleep(SIGNAL_DELAY_US);
    tgkill(thread->pid, thread->tid, signal);
}

static void on_signal(struct tracer *tracer, struct tracee *thread, int signal)
{
    if (signal == TRACER_SYSCALL_STOP) {
        watch_wait(thread);
        resume(tracer, thread, 0);
        return;
    }
    thread->is_held = true;
    if (thread->delayed.si_signo == signal) {
        ptrace(PTRACE_SETSIGINFO, thread->tid, 0, &thread->delayed);
        thread->delayed.si_signo = 0;
    }
    const enum signal_verdict verdict =
        tracer->hooks.signalled(tracer->hooks.context, thread, signal);
    if (verdict == SIGNAL_DISCARD) {
        if (thread->is_held && tracer_settle(tracer, thread))
            leave_hold(tracer, thread);
    } else if (verdict == SIGNAL_DELAY && !tracer->is_holding) {
        delay_signal(tracer, thread, signal);
    } else {
        repair_call(tracer, thread, signal);
        resume(tracer, thread, signal);
    }
}

static void on_stop(struct tracer *tracer, struct tracee *thread, int status)
{
    switch (event_of(status)) {
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
        on_creation(tracer, thread);
        break;
    case PTRACE_EVENT_STOP:
        on_trap(tracer, thread, WSTOPSIG(status));
        break;
    default:
        on_signal(tracer, thread, WSTOPSIG(status));
    }
}

static void dispatch(struct tracer *tracer, struct wait_event event)
{
    struct tracee *thread = find_thread(tracer, event.tid);
    if (!WIFSTOPPED(event.status)) {
        end_thread(tracer, thread);
        if (tracer->launch && event.tid == tracer->root)
            launch_record_end(tracer->launch, event.status);
    } else if (event_of(event.status) == PTRACE_EVENT_EXIT) {
        end_thread(tracer, thread);
        ptrace(PTRACE_DETACH, event.tid, 0, 0);
    } else if (event_of(event.status) == PTRACE_EVENT_EXEC) {
        on_exec(tracer, event.tid);
    } else {
        if (!thread) {
            thread = add_thread(tracer, event.tid, event.tid);
            thread->is_unannounced = true;
        }
        on_stop(tracer, thread, event.status);
    }
}

/* A stop for a signal is looked at but not collected. The kernel then still has the signal, and
 * delivers it if profkit dies before passing it on. */
static bool poll_event(struct wait_event *out)
{
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !info.si_pid)
        return false;
    *out = (struct wait_event){info.si_pid, W_STOPCODE(info.si_status)};
    return (info.si_code == CLD_TRAPPED && info.si_status < NSIG) ||
           waitpid(out->tid, &out->status, __WALL | WNOHANG) > 0;
}

static bool next_event(struct tracer *tracer, struct wait_event *out)
{
    if (!tracer->postponed.count)
        return poll_event(out);
    *out = tracer->postponed.items[0];
    memmove(tracer->postponed.items, tracer->postponed.items + 1,
            --tracer->postponed.count * sizeof *out);
    return true;
}

/* Serves the events that wait; if there are none, sleeps until there is one or a signal. */
static void serve(struct tracer *tracer, uint64_t deadline_ns)
{
    int served = 0;
    for (struct wait_event event; served < EVENTS_BETWEEN_LOOKS && next_event(tracer, &event);
         served++)
        dispatch(tracer, event);
    const uint64_t now = clock_now_ns();
    const struct timespec left = clock_timespec(deadline_ns - MIN(now, deadline_ns));
    if (!served)
        ppoll(&(struct pollfd){signals_hold(), POLLIN}, 1, deadline_ns ? &left : NULL, NULL);
    signals_poll();
}

int tracer_await(struct tracer *tracer, const struct tracee *thread)
{
    for (struct wait_event event; (event.tid = waitpid(-1, &event.status, __WALL)) > 0;) {
        const int kind = event_of(event.status);
        const bool is_over =
            !WIFSTOPPED(event.status) || kind == PTRACE_EVENT_EXIT || kind == PTRACE_EVENT_EXEC;
        if (event.tid == thread->tid && !is_over)
            return event.status;
        /* The end of the awaited thread may not be reported before that of its siblings. */
        if (kind == PTRACE_EVENT_EXIT)
            ptrace(PTRACE_DETACH, event.tid, 0, 0);
        vector_push(&tracer->postponed, event);
        if (event.tid == thread->tid)
            break;
    }
    return -1;
}

bool tracer_settle(struct tracer *tracer, struct tracee *thread)
{
    thread->is_held = false;
    for (long signal = 0;;) {
        if (ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) != 0 ||
            ptrace(PTRACE_CONT, thread->tid, 0, signal) != 0)
            return false;
        const int status = tracer_await(tracer, thread);
        if (status < 0)
            return false;
        if (event_of(status) == PTRACE_EVENT_STOP) {
            thread->is_job_stopped = WSTOPSIG(status) != SIGTRAP;
            return thread->is_held = true;
        }
        signal = WSTOPSIG(status);
    }
}

struct error *tracer_follow_launch(struct tracer *tracer, struct launch *launch)
{
    if (ptrace(PTRACE_SEIZE, launch->pid, 0, OPTIONS) != 0)
        return explain_ptrace_refusal(launch->pid, errno);
    tracer->launch = launch;
    tracer->root = launch->pid;
    add_thread(tracer, launch->pid, launch->pid);
    signals_hold_also(SIGTSTP);
    return NULL;
}

/* Returns how many were new. A thread that one of them has made since is traced already. */
static size_t seize_listed(struct tracer *tracer, int *refusal)
{
    struct pid_list tids = {0};
    proc_list_threads(tracer->root, &tids);
    size_t seized = 0;
    vector_for_each (tid, &tids) {
        if (find_thread(tracer, *tid))
            continue;
        if (ptrace(PTRACE_SEIZE, *tid, 0, OPTIONS) == 0) {
            add_thread(tracer, tracer->root, *tid);
            seized++;
            continue;
        }
        const int errnum = errno;
        struct proc_status status;
        if (proc_read_status(*tid, &status) && status.tracer != getpid() &&
            !strchr("ZX", status.state))
            *refusal = errnum;
    }
    vector_deinit(&tids);
    return seized;
}

struct error *tracer_attach(struct tracer *tracer, pid_t pid)
{
    signals_hold();
    tracer->root = pid;
    int refusal = 0;
    while (seize_listed(tracer, &refusal) && !refusal)
        continue;
    return refusal || !tracer->threads.count ? explain_ptrace_refusal(pid, refusal ?: ESRCH) : NULL;
}

static const struct tracee *thread_of_root(const struct tracer *tracer)
{
    const struct tracee *const leader = find_thread(tracer, tracer->root);
    if (leader)
        return leader;
    map_for_each (entry, &tracer->threads)
        if (((const struct tracee *)entry->pointer)->pid == tracer->root)
            return entry->pointer;
    return NULL;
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

void tracer_run(struct tracer *tracer, uint64_t deadline_ns)
{
    while (!signals_end_requested() && (!deadline_ns || clock_now_ns() < deadline_ns) &&
           (tracer->launch ? !tracer->launch->has_ended : thread_of_root(tracer) != NULL)) {
        serve(tracer, deadline_ns);
        if (tracer->launch)
            follow_suspension(tracer);
    }
}

static bool are_all_held(const struct tracer *tracer)
{
    map_for_each (entry, &tracer->threads)
        if (!((const struct tracee *)entry->pointer)->is_held)
            return false;
    return !tracer->postponed.count;
}

bool tracer_hold_all(struct tracer *tracer)
{
    tracer->is_holding = true;
    map_for_each (entry, &tracer->threads) {
        const struct tracee *const thread = entry->pointer;
        if (!thread->is_held && is_to_be_held(tracer, thread))
            ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    }
    const uint64_t deadline_ns = clock_now_ns() + LONGEST_WAIT_FOR_STOP_NS;
    while (!are_all_held(tracer) && clock_now_ns() < deadline_ns)
        serve(tracer, deadline_ns);
    return are_all_held(tracer);
}

void tracer_resume_all(struct tracer *tracer)
{
    tracer->is_holding = false;
    map_for_each (entry, &tracer->threads)
        leave_hold(tracer, entry->pointer);
}

void tracer_detach(struct tracer *tracer)
{
    map_for_each (entry, &tracer->threads) {
        struct tracee *const thread = entry->pointer;
        if (thread->is_held && !thread->is_job_stopped)
            repair_call(tracer, thread, 0);
        ptrace(PTRACE_DETACH, thread->tid, 0, 0);
        free(thread);
    }
    map_deinit(&tracer->threads);
    vector_deinit(&tracer->postponed);
}
