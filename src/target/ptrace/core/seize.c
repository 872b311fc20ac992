/* Starting to trace threads.
 *
 * Seizing waits for an exec in the same process, and the exec waits until the threads that it kills
 * have been reaped, which is their tracer's job. So SIGCHLD does that job during a seize. */
#include "target/ptrace/core/core.h"
#include "target/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* The handler reads this, so neither list changes while it may run. */
static volatile struct {
    const struct trace_core *core;
    const struct pid_list *tids;
    pid_t pid;
    sig_atomic_t has_run, has_reaped;
} seizing;

static void reap_if_ended(pid_t tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !info.si_pid)
        return;
    if (info.si_code == CLD_TRAPPED && info.si_status >> 8 == PTRACE_EVENT_EXIT) {
        ptrace(PTRACE_CONT, tid, 0, 0);
    } else if (info.si_code != CLD_TRAPPED && tid != seizing.pid) {
        waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
        seizing.has_reaped = true;
    }
}

static void reap_during_seize(int signal)
{
    (void)signal;
    const int errnum = errno;
    const struct trace_core *const core = seizing.core;
    const struct pid_list *const tids = seizing.tids;
    map_for_each (entry, &core->threads)
        if (((const struct tracee *)entry->pointer)->pid == seizing.pid)
            reap_if_ended((pid_t)entry->key);
    vector_for_each (tid, tids)
        reap_if_ended(*tid);
    seizing.has_run = true;
    errno = errnum;
}

static void mask_child_signal(int how)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(how, &child, NULL);
}

static void begin_reaping(const struct trace_core *core, pid_t pid, const struct pid_list *tids)
{
    if (!seizing.core) {
        signals_hold();
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_during_seize}, NULL);
    }
    seizing.core = core;
    seizing.tids = tids;
    seizing.pid = pid;
    seizing.has_run = seizing.has_reaped = false;
    mask_child_signal(SIG_UNBLOCK);
}

static void end_reaping(struct trace_core *core)
{
    mask_child_signal(SIG_BLOCK);
    core->has_unseen_ends |= seizing.has_reaped;
    /* The signal may also have told of stops. */
    if (seizing.has_run)
        kill(getpid(), SIGCHLD);
}

static int seize(pid_t tid, long options)
{
    return ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD | options) == 0 ? 0 : errno;
}

int trace_core_seize(struct trace_core *core, pid_t pid, pid_t tid, long options)
{
    const struct pid_list alone = {.items = &tid, .count = 1};
    /* Only a sibling that is traced can keep an exec waiting. */
    const bool may_wait = core->threads.count > 0;
    if (may_wait)
        begin_reaping(core, pid, &alone);
    const int errnum = seize(tid, options);
    if (may_wait)
        end_reaping(core);
    if (!errnum)
        trace_core_add(core, pid, tid);
    return errnum;
}

/* A thread that a traced one has just made is traced already. */
static bool is_refusal(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.tracer != gettid() &&
           !strchr("ZX", status.state);
}

static void list_untraced(struct trace_core *core, pid_t pid, const struct pid_list *tids,
                          struct pid_list *out)
{
    bool has_main_thread = false;
    vector_for_each (tid, tids) {
        struct tracee *const tracee = trace_core_find(core, *tid);
        if (tracee)
            tracee->stays_traced = true;
        else if (*tid == pid)
            has_main_thread = true;
        else
            vector_push(out, *tid);
    }
    if (has_main_thread)
        vector_push(out, pid);
}

static int seize_all(struct trace_core *core, pid_t pid, const struct pid_list *tids, long options,
                     bool interrupts)
{
    AUTO_FREE struct pid_list untraced = {0};
    list_untraced(core, pid, tids, &untraced);
    if (!untraced.count)
        return 0;
    AUTO_FREE int *errnums = memory_zeroed(untraced.count, sizeof *errnums);
    begin_reaping(core, pid, &untraced);
    for (size_t i = 0; i < untraced.count; i++) {
        errnums[i] = seize(untraced.items[i], options);
        if (interrupts && !errnums[i])
            ptrace(PTRACE_INTERRUPT, untraced.items[i], 0, 0);
    }
    end_reaping(core);

    int refusal = 0;
    for (size_t i = 0; i < untraced.count; i++) {
        if (!errnums[i]) {
            struct tracee *const tracee = trace_core_add(core, pid, untraced.items[i]);
            tracee->stays_traced = true;
            if (interrupts)
                trace_core_note_interrupt(core, tracee);
        } else if (!refusal && is_refusal(untraced.items[i])) {
            refusal = errnums[i];
        }
    }
    return refusal;
}

int trace_core_seize_all(struct trace_core *core, pid_t pid, const struct pid_list *tids,
                         long options)
{
    return seize_all(core, pid, tids, options, false);
}

int trace_core_seize_and_interrupt(struct trace_core *core, pid_t pid, const struct pid_list *tids,
                                   long options)
{
    return seize_all(core, pid, tids, options, true);
}
