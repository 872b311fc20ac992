/* Keeps a signal for a whole process from failing the wait of a thread that never gets it.
 *
 * The kernel wakes one thread for such a signal, but any other that leaves a stop may take it
 * first. The woken one then returns EINTR, and stops only if its calls are being watched. No tracer
 * is fast enough to step in between. So while such signals come, all threads of the process are
 * watched, and that is arranged before any of them leaves a stop. That begins a sleeper's wait
 * afresh, so a lone signal leaves the sleepers alone. A signal is taken for one of many if it comes
 * soon after an attach, or if another follows while its thread is held for a moment. */
#include "base/clock.h"
#include "target/ptrace/core/core.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

/* For the thread that is resumed to get a CPU. */
static const uint64_t WATCH_AFTER_SIGNAL_NS = 5 * NS_PER_MS;
/* A stream must not seem to have ended because profkit itself had to wait for a CPU. */
static const uint64_t WATCH_IN_STREAM_NS = 50 * NS_PER_MS;
static const uint64_t LONGEST_GAP_IN_STREAM_NS = NS_PER_MS;
static const uint64_t WARY_AFTER_SIGNAL_NS = NS_PER_SECOND;
static const uint64_t SOON_AFTER_ATTACH_NS = 100 * NS_PER_MS;
enum { LISTEN_US = 1000 };

bool trace_core_is_wary(const struct trace_core *core)
{
    return core->wary_until_ns && clock_now_ns() < core->wary_until_ns;
}

static bool is_asleep(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.state != 'R' && status.state != 't';
}

/* Returns whether it has left a sleeper out. */
static bool watch_process(struct trace_core *core, const struct tracee *stopped, uint64_t until_ns)
{
    const bool is_storm = clock_now_ns() < core->storm_until_ns;
    bool has_left_out = false;
    map_for_each (entry, &core->threads) {
        struct tracee *const thread = entry->pointer;
        if (thread->pid != stopped->pid)
            continue;
        const bool needs_stop = thread != stopped && !thread->is_held && !thread->is_interrupted &&
                                !thread->is_job_stopped && !call_guard_wants_edges(&thread->guard);
        if (needs_stop && !is_storm && is_asleep(thread->tid)) {
            has_left_out = true;
            continue;
        }
        if (needs_stop)
            trace_core_interrupt(core, thread);
        call_guard_watch(&thread->guard, until_ns);
        if (is_storm)
            thread->shielded_until_ns = MAX(thread->shielded_until_ns, until_ns);
    }
    return has_left_out;
}

static bool has_siblings(const struct trace_core *core, const struct tracee *tracee)
{
    return core->threads.count > 1 &&
           (tracee->tid != tracee->pid || proc_count_threads(tracee->pid) != 1);
}

static bool on_shared_signal(struct trace_core *core, const struct tracee *tracee,
                             uint64_t watch_ns)
{
    return has_siblings(core, tracee) && watch_process(core, tracee, clock_now_ns() + watch_ns);
}

/* Whether the thread, once it runs, would take a signal without a handler from its process. */
static bool would_take_shared_signal(pid_t tid)
{
    const struct __ptrace_peeksiginfo_args first = {.flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1};
    struct proc_status status;
    return ptrace(PTRACE_PEEKSIGINFO, tid, &first, &(siginfo_t){0}) > 0 &&
           proc_read_status(tid, &status) && (status.pending & ~status.blocked & ~status.caught);
}

/* That succeeds only once the thread has stopped. */
static int signal_of_stop(pid_t tid)
{
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 ? info.si_signo : 0;
}

/* No thread is resumed meanwhile, so the next signal stays with the one that it wakes. */
static bool is_followed_by_more(const struct trace_core *core, const struct tracee *first,
                                int signal)
{
    usleep(LISTEN_US);
    if (would_take_shared_signal(first->tid))
        return true;
    map_for_each (entry, &core->threads) {
        const struct tracee *const thread = entry->pointer;
        if (thread != first && thread->pid == first->pid && signal_of_stop(thread->tid) == signal)
            return true;
    }
    return false;
}

/* The kernel sends the last two to the thread whose call raised them. */
static bool may_be_shared(pid_t tid, int signal)
{
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code != SI_TKILL &&
           signal != SIGPIPE && signal != SIGXFSZ;
}

void trace_core_note_unhandled(struct trace_core *core, const struct tracee *tracee, int signal)
{
    core->wary_until_ns = clock_now_ns() + WARY_AFTER_SIGNAL_NS;
    if (!may_be_shared(tracee->tid, signal))
        return;
    const bool is_stream = clock_now_ns() < core->last_shared_ns + LONGEST_GAP_IN_STREAM_NS;
    const bool has_left_out =
        on_shared_signal(core, tracee, is_stream ? WATCH_IN_STREAM_NS : WATCH_AFTER_SIGNAL_NS);
    core->storm_until_ns = core->wary_until_ns;
    if (has_left_out && is_followed_by_more(core, tracee, signal))
        on_shared_signal(core, tracee, WATCH_IN_STREAM_NS);
    core->last_shared_ns = clock_now_ns();
}

void trace_core_listen(struct trace_core *core, pid_t pid)
{
    const struct tracee *const main_thread = trace_core_find(core, pid);
    if (!main_thread)
        return;
    core->storm_until_ns = MAX(core->storm_until_ns, clock_now_ns() + SOON_AFTER_ATTACH_NS);
    usleep(LISTEN_US);
    const int signal = signal_of_stop(pid);
    if (signal && signal != SIGTRAP && !proc_has_handler(pid, signal))
        trace_core_note_unhandled(core, main_thread, signal);
}

void trace_core_shield(struct trace_core *core, const struct tracee *tracee)
{
    const bool is_shielded = clock_now_ns() < tracee->shielded_until_ns;
    if (core->threads.count > 1 && !is_shielded && would_take_shared_signal(tracee->tid)) {
        core->wary_until_ns = clock_now_ns() + WARY_AFTER_SIGNAL_NS;
        on_shared_signal(core, tracee, WATCH_AFTER_SIGNAL_NS);
    }
}
