#include "target/ptrace/stopper.h"

#include "base/clock.h"
#include "target/ptrace/privileged_exec.h"
#include "target/ptrace/transfer.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_STOPS_OUT_OF_TURN = 8,
    MOST_FUTILE_SPINS = 4,
    SPIN_RETRY_EVERY = 16,
    SYSCALL_STOP = SIGTRAP | 0x80,
    FIRST_RESTART_CODE = 512,
    LAST_RESTART_CODE = 516
};

static const uint64_t LONGEST_SPIN_NS = 50 * NS_PER_US;
static const uint64_t VERIFY_EVERY_NS = 10 * NS_PER_MS;
static const uint64_t PATIENCE_AT_THE_END_NS = 200 * NS_PER_MS;

/* A repaired call is followed to its end with system call stops. */
enum followed_call {
    FOLLOWING_NONE,
    FOLLOWING_TRANSFER, /* so that a signal handler never finds the thread in the stub */
    FOLLOWING_WAIT,     /* so that restarting it cannot put off its time-out for ever */
};

struct tracee {
    pid_t tid;
    bool stays_traced;
    bool is_requested;   /* somebody waits for its next stop */
    bool may_recur;      /* as its latest request said */
    bool is_interrupted; /* a stop is on its way */
    enum followed_call following;
    bool is_inside_call;
    int64_t call_number;
    uint64_t deadline_ns; /* of a followed wait; 0 once it has been acted on */
    int64_t result_at_deadline;
};

struct stopper {
    struct stopper_options options;
    struct map tracees;       /* by tid */
    struct map guarded_up_to; /* pid -> 1 + the ordinal of its newest traced thread */
    size_t interrupted, waits;
    uint64_t stops_seen, calls_cut_short;
    unsigned futile_spins; /* in a row */
    uint64_t verify_ns;    /* when next to ask whether the awaited threads still exist */
};

/* Seizing waits for a concurrent exec, which waits for its dead threads to be reaped, by us. */
static const struct process *volatile process_being_seized;

static void reap_during_seize(int signal)
{
    (void)signal;
    const int errnum = errno;
    const struct process *const process = process_being_seized;
    for (size_t i = 0; process && i < process->threads.count; i++) {
        const id_t tid = (id_t)process->threads.items[i]->tid;
        siginfo_t info = {0};
        if (tid != (id_t)process->pid &&
            waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && info.si_pid &&
            info.si_code != CLD_TRAPPED)
            waitid(P_PID, tid, &info, WEXITED | WNOHANG | __WALL);
    }
    errno = errnum;
}

static void allow_reaping(const struct process *process)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    process_being_seized = process;
    pthread_sigmask(process ? SIG_UNBLOCK : SIG_BLOCK, &child, NULL);
}

struct stopper *stopper_create(const struct stopper_options *options)
{
    struct stopper *const stopper = memory_zeroed(1, sizeof *stopper);
    stopper->options = *options;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_during_seize}, NULL);
    return stopper;
}

static struct tracee *tracee_of(struct stopper *stopper, pid_t tid)
{
    struct map_entry *const entry = map_insert(&stopper->tracees, (uint32_t)tid);
    if (!entry->pointer)
        entry->pointer = memory_copy(&(struct tracee){.tid = tid}, sizeof(struct tracee));
    return entry->pointer;
}

static void set_flag(bool *flag, bool value, size_t *count)
{
    *count += (size_t)value - (size_t)*flag;
    *flag = value;
}

static void follow(struct stopper *stopper, struct tracee *tracee, enum followed_call call)
{
    stopper->waits +=
        (size_t)(call == FOLLOWING_WAIT) - (size_t)(tracee->following == FOLLOWING_WAIT);
    tracee->following = call;
    tracee->is_inside_call = false;
}

static void drop(struct stopper *stopper, pid_t tid)
{
    struct tracee *const tracee = map_pointer(&stopper->tracees, (uint32_t)tid);
    if (!tracee)
        return;
    set_flag(&tracee->is_interrupted, false, &stopper->interrupted);
    follow(stopper, tracee, FOLLOWING_NONE);
    map_remove(&stopper->tracees, (uint32_t)tid);
    free(tracee);
}

void stopper_forget(struct stopper *stopper, const struct thread *thread)
{
    drop(stopper, thread->tid);
    if (thread->process->threads.count == 1)
        map_remove(&stopper->guarded_up_to, (uint32_t)thread->process->pid);
}

static int seize(pid_t tid, long more_options)
{
    return ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD | more_options) == 0 ? 0 : errno;
}

static bool interrupt(struct stopper *stopper, pid_t tid)
{
    if (ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0)
        return false;
    set_flag(&tracee_of(stopper, tid)->is_interrupted, true, &stopper->interrupted);
    return true;
}

/* Traces the threads that are new since the last time. Returns the errno of the first refusal. */
static int trace_all(struct stopper *stopper, const struct process *process, long options)
{
    uint64_t *const up_to = &map_insert(&stopper->guarded_up_to, (uint32_t)process->pid)->value;
    const uint64_t first_new = *up_to;
    int refusal = 0;
    vector_for_each (member, &process->threads) {
        const struct thread *const thread = *member;
        if (thread->ordinal < first_new)
            continue;
        if (*up_to == first_new)
            allow_reaping(process);
        *up_to = MAX(*up_to, thread->ordinal + UINT64_C(1));
        const bool is_traced = map_find(&stopper->tracees, (uint32_t)thread->tid);
        const int errnum = is_traced ? 0 : seize(thread->tid, PTRACE_O_TRACEEXEC | options);
        if (!errnum)
            tracee_of(stopper, thread->tid)->stays_traced = true;
        refusal = refusal ?: errnum;
    }
    if (*up_to != first_new)
        allow_reaping(NULL);
    return refusal;
}

int stopper_intercept(struct stopper *stopper, const struct process *process)
{
    return trace_all(stopper, process, PTRACE_O_TRACECLONE);
}

void stopper_intercept_launch(struct stopper *stopper)
{
    const pid_t pid = stopper->options.launch->pid;
    if (seize(pid, PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE) == 0)
        tracee_of(stopper, pid)->stays_traced = true;
}

static bool interrupt_for_request(struct stopper *stopper, pid_t tid)
{
    if (stopper->options.interrupting)
        stopper->options.interrupting(stopper->options.context, tid);
    return interrupt(stopper, tid);
}

int stopper_request(struct stopper *stopper, const struct thread *thread, bool may_recur)
{
    const pid_t tid = thread->tid;
    if (thread->process->threads.count > 1)
        trace_all(stopper, thread->process, 0);
    /* An exec can change which thread has this id, so the kernel has the last word. */
    if (!map_find(&stopper->tracees, (uint32_t)tid) || !interrupt_for_request(stopper, tid)) {
        const int errnum = seize(tid, 0);
        if (!interrupt_for_request(stopper, tid))
            return errnum ?: ESRCH;
    }
    tracee_of(stopper, tid)->is_requested = true;
    tracee_of(stopper, tid)->may_recur = may_recur;
    return 0;
}

static bool was_interrupted(int64_t result)
{
    return result == -EINTR || (-result >= FIRST_RESTART_CODE && -result <= LAST_RESTART_CODE);
}

static void answer_request(struct stopper *stopper, struct tracee *tracee,
                           const struct saved_registers *saved)
{
    tracee->is_requested = false;
    struct stopped_thread thread = {.tid = tracee->tid,
                                    .in_kernel = stopped_in_kernel(saved),
                                    .syscall = stopped_call_number(saved)};
    if (!stopped_in_32_bit_code(saved))
        registers_from_ptrace(saved, &thread.registers);
    stopper->options.stopped(stopper->options.context, &thread);
}

static void repair(struct stopper *stopper, struct tracee *tracee, struct saved_registers *saved,
                   bool may_recur)
{
    const int64_t number = stopped_call_number(saved);
    const enum call_repair repair = interrupted_call_repair(tracee->tid, saved);
    uint64_t time_out_ns = 0;
    stopper->calls_cut_short += repair == CALL_CUT_SHORT;
    if (repair == CALL_CONTINUED) {
        follow(stopper, tracee, FOLLOWING_TRANSFER);
        tracee->call_number = number;
    } else if (repair == CALL_RESTARTED && may_recur && tracee->following == FOLLOWING_NONE &&
               interrupted_call_time_out(tracee->tid, saved, &time_out_ns,
                                         &tracee->result_at_deadline)) {
        follow(stopper, tracee, FOLLOWING_WAIT);
        tracee->deadline_ns = clock_now_ns() + time_out_ns;
    }
}

/* If the call was interrupted again, the repair is left to an interrupt stop, which follows at
 * once: only there does the kernel restart a call. */
static void on_call_exit(struct stopper *stopper, struct tracee *tracee,
                         struct saved_registers *saved)
{
    const int64_t result = stopped_call_result(saved);
    bool needs_repair = was_interrupted(result);
    tracee->is_inside_call = false;
    if (tracee->following == FOLLOWING_TRANSFER) {
        follow(stopper, tracee, FOLLOWING_NONE);
        if (!transfer_leave(tracee->tid, tracee->call_number, (uint64_t)MAX(result, 0), saved))
            return;
        saved_registers_write(tracee->tid, saved);
        needs_repair |= result > 0 && transfer_has_remainder(tracee->tid, saved);
    } else if (needs_repair && clock_now_ns() >= tracee->deadline_ns) {
        stopped_call_set_result(saved, tracee->result_at_deadline);
        saved_registers_write(tracee->tid, saved);
        needs_repair = false;
    }
    if (needs_repair)
        interrupt(stopper, tracee->tid);
    else
        follow(stopper, tracee, FOLLOWING_NONE);
}

static bool has_handler(pid_t tid, int signal)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && (status.caught >> (signal - 1) & 1);
}

/* Returns the signal to deliver. */
static int on_signal(struct stopper *stopper, struct tracee *tracee, int signal,
                     struct saved_registers *saved)
{
    if (signal == stopper->options.intercepted_signal && tracee->stays_traced) {
        stopper->options.signal_intercepted(stopper->options.context);
        signal = 0;
    }
    if (stopped_call_number(saved) < 0 && tracee->following == FOLLOWING_NONE)
        return signal;
    if (!signal || !has_handler(tracee->tid, signal)) {
        repair(stopper, tracee, saved, true);
        return signal;
    }
    if (tracee->following == FOLLOWING_TRANSFER &&
        transfer_leave(tracee->tid, tracee->call_number, 0, saved))
        saved_registers_write(tracee->tid, saved);
    follow(stopper, tracee, FOLLOWING_NONE);
    return signal;
}

static void resume(struct stopper *stopper, struct tracee *tracee, int signal, bool is_group_stop)
{
    const pid_t tid = tracee->tid;
    if (stopper->options.releasing && !is_group_stop)
        stopper->options.releasing(stopper->options.context, tid);
    if (!tracee->stays_traced && !tracee->is_interrupted && tracee->following == FOLLOWING_NONE) {
        ptrace(PTRACE_DETACH, tid, 0, (long)signal);
        drop(stopper, tid);
    } else if (is_group_stop) {
        ptrace(PTRACE_LISTEN, tid, 0, 0);
    } else {
        ptrace(tracee->following ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0, (long)signal);
    }
}

/* The thread is alone now, and is let go once it is out of the call. */
static void on_exec(struct stopper *stopper, pid_t tid)
{
    /* If it has taken over the main thread's id, the kernel wants this stop consumed first. */
    waitid(P_PID, (id_t)tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    unsigned long former = 0;
    if (ptrace(PTRACE_GETEVENTMSG, tid, 0, &former) == 0 && (pid_t)former != tid)
        drop(stopper, (pid_t)former);
    struct tracee *const tracee = tracee_of(stopper, tid);
    tracee->stays_traced = stopper->options.intercepted_signal;
    follow(stopper, tracee, FOLLOWING_NONE);
    interrupt(stopper, tid);
    ptrace(PTRACE_CONT, tid, 0, 0);
}

static void on_stop(struct stopper *stopper, pid_t tid, int code)
{
    stopper->stops_seen++;
    const int event = code >> 8;
    int signal = code & 0xff;
    const bool is_new = !map_find(&stopper->tracees, (uint32_t)tid);
    struct tracee *const tracee = tracee_of(stopper, tid);
    tracee->stays_traced |= is_new && stopper->options.intercepted_signal;
    /* Any stop uses up an interrupt. */
    set_flag(&tracee->is_interrupted, false, &stopper->interrupted);
    struct saved_registers saved;
    if (!saved_registers_read(tid, &saved))
        return; /* killed meanwhile */

    if (tracee->following == FOLLOWING_TRANSFER && !tracee->is_requested)
        stopper->options.still_in_call(stopper->options.context, tid);
    const struct saved_registers as_stopped = saved;
    const bool is_group_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    if (signal == SYSCALL_STOP && !tracee->is_inside_call) {
        tracee->is_inside_call = true;
        if (tracee->following == FOLLOWING_WAIT && !tracee->deadline_ns)
            interrupt(stopper, tid);
    } else if (signal == SYSCALL_STOP) {
        on_call_exit(stopper, tracee, &saved);
    } else if (event == PTRACE_EVENT_STOP && privileged_exec_repeat(tid, &saved)) {
        tracee->stays_traced = false;
    } else if (event == PTRACE_EVENT_STOP) {
        repair(stopper, tracee, &saved, !tracee->is_requested || tracee->may_recur);
    } else if (!event) {
        signal = on_signal(stopper, tracee, signal, &saved);
    }
    /* The repair came first, since profkit may be killed at any moment. */
    if (tracee->is_requested)
        answer_request(stopper, tracee, &as_stopped);
    resume(stopper, tracee, event || signal == SYSCALL_STOP ? 0 : signal, is_group_stop);
}

static void on_exit_of(struct stopper *stopper, pid_t tid)
{
    int status = 0;
    struct launch *const launch = stopper->options.launch;
    if (waitpid(tid, &status, WNOHANG | __WALL) == tid && launch && launch->pid == tid)
        launch_record_end(launch, status);
    drop(stopper, tid);
}

/* A stop is only peeked at: if profkit dies now, the kernel still delivers its signal. */
static bool collect_one(struct stopper *stopper, idtype_t type, pid_t tid)
{
    siginfo_t info = {0};
    if (waitid(type, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) != 0) {
        /* A main thread that another replaces by an exec goes without a word. */
        if (type == P_PID && errno == ECHILD)
            drop(stopper, tid);
        return false;
    }
    if (info.si_pid && info.si_code != CLD_TRAPPED)
        on_exit_of(stopper, info.si_pid);
    else if (info.si_pid && info.si_status >> 8 == PTRACE_EVENT_EXEC)
        on_exec(stopper, info.si_pid);
    else if (info.si_pid)
        on_stop(stopper, info.si_pid, info.si_status);
    return info.si_pid;
}

static void collect_each_once(struct stopper *stopper, bool only_if_interrupted)
{
    AUTO_FREE struct pid_list tids = {0};
    map_for_each (entry, &stopper->tracees)
        if (!only_if_interrupted || ((const struct tracee *)entry->pointer)->is_interrupted)
            vector_push(&tids, (pid_t)entry->key);
    vector_for_each (tid, &tids)
        collect_one(stopper, P_PID, *tid);
}

void stopper_collect(struct stopper *stopper)
{
    /* The kernel always names the same threads first, and in a storm of signals they have stopped
     * again by then. */
    const uint64_t most = stopper->stops_seen + MOST_STOPS_OUT_OF_TURN;
    while (stopper->stops_seen < most)
        if (!collect_one(stopper, P_ALL, 0))
            return;
    collect_each_once(stopper, false);
    /* Dead threads that are no longer listed may wait behind those, and send nothing more. */
    kill(getpid(), SIGCHLD);
}

void stopper_collect_requested(struct stopper *stopper)
{
    const bool spins = stopper->futile_spins < MOST_FUTILE_SPINS ||
                       ++stopper->futile_spins % SPIN_RETRY_EVERY == 0;
    const uint64_t deadline_ns = clock_now_ns() + (spins ? LONGEST_SPIN_NS : 0);
    do
        stopper_collect(stopper);
    while (stopper->interrupted && clock_now_ns() < deadline_ns);
    if (spins)
        stopper->futile_spins = stopper->interrupted ? stopper->futile_spins + 1 : 0;
}

uint64_t stopper_expire(struct stopper *stopper, uint64_t now_ns)
{
    uint64_t next_ns = UINT64_MAX;
    if (stopper->interrupted && now_ns >= stopper->verify_ns) {
        collect_each_once(stopper, true);
        stopper->verify_ns = now_ns + VERIFY_EVERY_NS;
    }
    if (!stopper->waits)
        return next_ns;
    map_for_each (entry, &stopper->tracees) {
        struct tracee *const tracee = entry->pointer;
        if (tracee->following != FOLLOWING_WAIT || !tracee->deadline_ns)
            continue;
        if (tracee->deadline_ns > now_ns) {
            next_ns = MIN(next_ns, tracee->deadline_ns);
            continue;
        }
        tracee->deadline_ns = 0;
        if (ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0)
            set_flag(&tracee->is_interrupted, true, &stopper->interrupted);
    }
    return next_ns;
}

void stopper_destroy(struct stopper *stopper)
{
    const uint64_t deadline_ns = clock_now_ns() + PATIENCE_AT_THE_END_NS;
    for (stopper_collect(stopper); stopper->interrupted && clock_now_ns() < deadline_ns;
         stopper_collect(stopper)) {
        poll(&(struct pollfd){.fd = signals_hold(), .events = POLLIN}, 1, 1);
        signals_poll();
    }
    map_for_each (entry, &stopper->tracees)
        free(entry->pointer);
    map_deinit(&stopper->tracees);
    map_deinit(&stopper->guarded_up_to);
    free(stopper);
}

bool stopper_is_awaiting(const struct stopper *stopper, pid_t tid)
{
    const struct tracee *const tracee = map_pointer(&stopper->tracees, (uint32_t)tid);
    return tracee && tracee->is_requested;
}

bool stopper_is_following(const struct stopper *stopper, pid_t tid)
{
    const struct tracee *const tracee = map_pointer(&stopper->tracees, (uint32_t)tid);
    return tracee && (tracee->following != FOLLOWING_NONE || tracee->is_interrupted);
}

uint64_t stopper_calls_cut_short(const struct stopper *stopper)
{
    return stopper->calls_cut_short;
}
