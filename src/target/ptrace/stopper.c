#include "target/ptrace/stopper.h"

#include "base/clock.h"
#include "target/ptrace/core/core.h"
#include "target/ptrace/privileged_exec.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/ptrace.h>

enum { MOST_FUTILE_SPINS = 4, SPIN_RETRY_EVERY = 16 };

static const uint64_t LONGEST_SPIN_NS = 50 * NS_PER_US;
static const uint64_t FRESH_FOR_NS = 2 * NS_PER_MS;
static const uint64_t SHORT_WATCH_NS = 2 * NS_PER_MS;
static const uint64_t SHORTEST_IDLE_CALL_NS = 20 * NS_PER_MS;
static const uint64_t UNSETTLED_AFTER_NEW_THREAD_NS = 100 * NS_PER_MS;

struct sampled_thread {
    struct tracee tracee;
    bool is_requested; /* somebody waits for its next stop */
    bool is_unsampled; /* it has been stopped, but not for a request */
};

/* A process that has had a request. All its threads but the main one stay traced. */
struct guarded_process {
    uint64_t next_ordinal; /* threads before it have been seized */
    uint64_t requested_ns; /* the latest request for any of them */
    uint64_t unsettled_until_ns;
    uint64_t known_wary_until_ns; /* the core's; it moves with each signal */
    bool has_met_main_thread, has_had_unlisted;
};

struct stopper {
    struct stopper_options options;
    struct trace_core core;
    struct map guarded;          /* by pid */
    const struct tracee *served; /* whose stop the hooks are being told of */
    unsigned futile_spins;       /* in a row */
};

static struct sampled_thread *find_thread(const struct stopper *stopper, pid_t tid)
{
    return (struct sampled_thread *)trace_core_find(&stopper->core, tid);
}

static struct guarded_process *find_process(const struct stopper *stopper, pid_t pid)
{
    return map_pointer(&stopper->guarded, (uint32_t)pid);
}

static void unsettle(struct guarded_process *process)
{
    process->unsettled_until_ns = clock_now_ns() + UNSETTLED_AFTER_NEW_THREAD_NS;
}

/* A thread that leaves an interrupt is passed over for new signals until it has a CPU again. It
 * then takes one that has woken a sibling, whose wait fails. So a busy main thread stays traced
 * beyond an interrupt only while signals are known to come. */
static bool needs_no_watch(const struct stopper *stopper, const struct tracee *tracee,
                           const struct stop *stop)
{
    if (stop->kind != STOP_TRAP)
        return false;
    const bool computes = !stopped_in_kernel(&stop->registers);
    if (!trace_core_is_wary(&stopper->core))
        return computes || !call_is_unfinished(stopped_call_result(&stop->registers));
    /* It may never make the calls that would end its watch. */
    return computes && clock_now_ns() >= tracee->guard.watch_until_ns;
}

/* Ignored signals for a process are queued only while its main thread is traced, and they wake that
 * thread first. So it is either watched or let go. An idle one is cheap to watch, and tells when
 * they begin. A busy one costs a seize for each request. */
static void watch_or_rest_main_thread(const struct stopper *stopper, struct tracee *tracee,
                                      const struct stop *stop)
{
    struct call_guard *const guard = &tracee->guard;
    if (stopper->options.intercepted_signal || !tracee->stays_traced)
        return;
    if (stop->kind == STOP_CALL && !guard->is_inside_call &&
        clock_now_ns() >= guard->entered_ns + SHORTEST_IDLE_CALL_NS)
        call_guard_watch(guard, 0);
    if (needs_no_watch(stopper, tracee, stop))
        guard->calls_to_watch = 0;
    tracee->stays_traced = guard->calls_to_watch > 0;
}

static void answer_request(struct stopper *stopper, struct sampled_thread *thread,
                           const struct saved_registers *saved)
{
    thread->is_requested = false;
    thread->is_unsampled &= !stopped_in_kernel(saved);
    struct stopped_thread stopped = {.tid = thread->tracee.tid,
                                     .in_kernel = stopped_in_kernel(saved),
                                     .syscall = stopped_call_number(saved)};
    if (!stopped_in_32_bit_code(saved))
        registers_from_ptrace(saved, &stopped.registers);
    stopper->options.stopped(stopper->options.context, &stopped);
}

/* The thread is alone now, and is let go once it is out of the call. */
static void on_exec(struct stopper *stopper, struct tracee *tracee)
{
    tracee->stays_traced = stopper->options.intercepted_signal;
    trace_core_interrupt(&stopper->core, tracee);
}

static void on_stopped(void *context, struct tracee *tracee, const struct stop *stop)
{
    struct stopper *const stopper = context;
    const struct stopper_options *const options = &stopper->options;
    struct sampled_thread *const thread = (struct sampled_thread *)tracee;
    stopper->served = tracee;
    if (stop->kind == STOP_EXEC)
        on_exec(stopper, tracee);
    else if (stop->kind == STOP_TRAP && privileged_exec_repeat(tracee->tid, &stop->registers))
        tracee->stays_traced = false;
    if (stop->is_intercepted)
        options->signal_intercepted(options->context);
    if (thread->is_requested && stop->kind != STOP_EXEC)
        answer_request(stopper, thread, &stop->registers);
    if (tracee->tid == tracee->pid)
        watch_or_rest_main_thread(stopper, tracee, stop);
    trace_core_resume(&stopper->core, tracee, stop->signal);
    stopper->served = NULL;
}

static void on_reaping(void *context, pid_t tid)
{
    const struct stopper_options *const options = &((const struct stopper *)context)->options;
    options->reaping(options->context, tid);
}

static void on_releasing(void *context, pid_t tid)
{
    const struct stopper_options *const options = &((const struct stopper *)context)->options;
    if (options->releasing)
        options->releasing(options->context, tid);
}

struct stopper *stopper_create(const struct stopper_options *options)
{
    struct stopper *const stopper = memory_zeroed(1, sizeof *stopper);
    stopper->options = *options;
    stopper->core.policy = (struct trace_policy){
        .context = stopper,
        .tracee_size = sizeof(struct sampled_thread),
        .stopped = on_stopped,
        .reaping = on_reaping,
        .releasing = on_releasing,
        .intercepted_signal = options->intercepted_signal,
        .keeps_unannounced = options->intercepted_signal,
        .launch = options->launch,
    };
    return stopper;
}

void stopper_destroy(struct stopper *stopper)
{
    trace_core_deinit(&stopper->core);
    map_for_each (entry, &stopper->guarded)
        free(entry->pointer);
    map_deinit(&stopper->guarded);
    free(stopper);
}

void stopper_forget(struct stopper *stopper, const struct thread *thread)
{
    struct tracee *const tracee = trace_core_find(&stopper->core, thread->tid);
    /* A seize must know of the threads that are yet to be reaped: see core/seize.c. */
    const bool awaits_reaping =
        tracee && tracee->tid != tracee->pid && trace_core_is_tracing(tracee->tid);
    if (tracee != stopper->served && !awaits_reaping)
        trace_core_forget(&stopper->core, tracee);
    if (thread->process->threads.count == 1) {
        free(find_process(stopper, thread->process->pid));
        map_remove(&stopper->guarded, (uint32_t)thread->process->pid);
    }
}

static struct guarded_process *guard(struct stopper *stopper, pid_t pid)
{
    struct map_entry *const entry = map_insert(&stopper->guarded, (uint32_t)pid);
    if (!entry->pointer) {
        entry->pointer = memory_zeroed(1, sizeof(struct guarded_process));
        unsettle(entry->pointer);
    }
    return entry->pointer;
}

/* Traces the threads that are new since the last time. Returns the errno of the first refusal. */
static int trace_others(struct stopper *stopper, const struct process *process, long options)
{
    struct guarded_process *const guarded = guard(stopper, process->pid);
    const uint64_t first_new = guarded->next_ordinal;
    if (process->newest_ordinal < first_new)
        return 0;
    AUTO_FREE struct pid_list tids = {0};
    vector_for_each (thread, &process->threads) {
        if ((*thread)->ordinal >= first_new && (*thread)->tid != process->pid)
            vector_push(&tids, (*thread)->tid);
    }
    guarded->next_ordinal = process->newest_ordinal + UINT64_C(1);
    if (tids.count)
        unsettle(guarded);
    return trace_core_seize_all(&stopper->core, process->pid, &tids, PTRACE_O_TRACEEXEC | options);
}

static int trace_main(struct stopper *stopper, pid_t pid, long options)
{
    struct guarded_process *const guarded = guard(stopper, pid);
    const struct pid_list main_thread = {.items = &pid, .count = 1};
    const int refusal =
        trace_core_seize_all(&stopper->core, pid, &main_thread, PTRACE_O_TRACEEXEC | options);
    if (!guarded->has_met_main_thread && !launch_is_followed(stopper->options.launch))
        trace_core_listen(&stopper->core, pid);
    guarded->has_met_main_thread = true;
    return refusal;
}

/* The main thread is watched for a moment at first, and after a signal, which may be one of many.
 * Only a stop can begin that, or let the thread go. */
static void trace_for_request(struct stopper *stopper, const struct thread *thread)
{
    struct trace_core *const core = &stopper->core;
    const pid_t pid = thread->process->pid;
    struct guarded_process *const guarded = guard(stopper, pid);
    const bool is_first = !guarded->has_met_main_thread;
    trace_others(stopper, thread->process, 0);
    if (!is_first && thread->tid != pid)
        return;
    trace_main(stopper, pid, 0);
    struct tracee *const main_thread = trace_core_find(core, pid);
    if (!main_thread || (!is_first && guarded->known_wary_until_ns == core->wary_until_ns))
        return;
    guarded->known_wary_until_ns = core->wary_until_ns;
    call_guard_watch(&main_thread->guard, clock_now_ns() + SHORT_WATCH_NS);
    if (thread->tid == pid)
        return;
    find_thread(stopper, pid)->is_unsampled = true;
    if (!main_thread->is_interrupted)
        trace_core_interrupt(core, main_thread);
}

/* The caller's list may be milliseconds old, as after it has read a program's symbols. A thread
 * that is missing from it would get the signals that the main thread cannot take during its stop.
 * Returns whether any was. */
static bool trace_unlisted(struct stopper *stopper, const struct process *process)
{
    struct guarded_process *const guarded = guard(stopper, process->pid);
    const uint64_t now_ns = clock_now_ns();
    const bool may_be_stale =
        now_ns < guarded->unsettled_until_ns && now_ns > guarded->requested_ns + FRESH_FOR_NS;
    guarded->requested_ns = now_ns;
    if (!may_be_stale || proc_count_threads(process->pid) <= process->threads.count)
        return false;
    AUTO_FREE struct pid_list tids = {0}, others = {0};
    proc_list_threads(process->pid, &tids);
    vector_for_each (tid, &tids)
        if (*tid != process->pid)
            vector_push(&others, *tid);
    trace_core_seize_all(&stopper->core, process->pid, &others, PTRACE_O_TRACEEXEC);
    return true;
}

int stopper_intercept(struct stopper *stopper, const struct process *process)
{
    const int refusal = trace_others(stopper, process, PTRACE_O_TRACECLONE);
    /* It is let go only for a reason, such as a set-uid program. */
    if (guard(stopper, process->pid)->has_met_main_thread)
        return refusal;
    return trace_main(stopper, process->pid, PTRACE_O_TRACECLONE) ?: refusal;
}

void stopper_intercept_launch(struct stopper *stopper)
{
    const pid_t pid = stopper->options.launch->pid;
    if (trace_core_seize(&stopper->core, pid, pid, PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE) == 0)
        trace_core_find(&stopper->core, pid)->stays_traced = true;
}

static bool interrupt(struct stopper *stopper, pid_t tid)
{
    if (!trace_core_find(&stopper->core, tid))
        return false;
    if (stopper->options.interrupting)
        stopper->options.interrupting(stopper->options.context, tid);
    struct tracee *const tracee = trace_core_find(&stopper->core, tid);
    return tracee && trace_core_interrupt(&stopper->core, tracee);
}

int stopper_request(struct stopper *stopper, const struct thread *thread)
{
    const pid_t tid = thread->tid, pid = thread->process->pid;
    struct guarded_process *const guarded = guard(stopper, pid);
    if (!stopper->options.intercepted_signal && trace_unlisted(stopper, thread->process))
        guarded->has_had_unlisted = true;
    if (thread->process->threads.count > 1 || guarded->has_had_unlisted)
        trace_for_request(stopper, thread);
    /* An exec can change which thread has this id, so the kernel has the last word. */
    if (!interrupt(stopper, tid)) {
        /* A set-uid program that starts before the interrupt must not go unseen. */
        const int errnum = trace_core_seize(&stopper->core, pid, tid, PTRACE_O_TRACEEXEC);
        const bool is_known = trace_core_find(&stopper->core, tid);
        struct tracee *const tracee = trace_core_add(&stopper->core, pid, tid);
        tracee->stays_traced |= !is_known && stopper->options.intercepted_signal;
        if (!interrupt(stopper, tid)) {
            if (!is_known)
                trace_core_forget(&stopper->core, trace_core_find(&stopper->core, tid));
            return errnum ?: ESRCH;
        }
    }
    find_thread(stopper, tid)->is_requested = true;
    return 0;
}

void stopper_let_go(struct stopper *stopper, pid_t pid)
{
    if (stopper->options.intercepted_signal || !find_process(stopper, pid))
        return;
    AUTO_FREE struct pid_list tids = {0};
    map_for_each (entry, &stopper->core.threads)
        if (((const struct tracee *)entry->pointer)->pid == pid)
            vector_push(&tids, (pid_t)entry->key);
    vector_for_each (tid, &tids) {
        struct tracee *const tracee = trace_core_find(&stopper->core, *tid);
        if (!tracee || tracee->is_leaving)
            continue;
        /* Even one in a timed wait, which might outlast the program. */
        tracee->is_leaving = true;
        tracee->stays_traced = false;
        if (!tracee->is_interrupted)
            trace_core_interrupt(&stopper->core, tracee);
    }
}

void stopper_collect(struct stopper *stopper)
{
    trace_core_collect(&stopper->core);
}

void stopper_collect_requested(struct stopper *stopper)
{
    struct trace_core *const core = &stopper->core;
    const bool spins = stopper->futile_spins < MOST_FUTILE_SPINS ||
                       ++stopper->futile_spins % SPIN_RETRY_EVERY == 0;
    const uint64_t deadline_ns = clock_now_ns() + (spins ? LONGEST_SPIN_NS : 0);
    do
        trace_core_collect_interrupted(core);
    while (core->interrupted && clock_now_ns() < deadline_ns);
    if (spins)
        stopper->futile_spins = core->interrupted ? stopper->futile_spins + 1 : 0;
}

void stopper_await_requested(struct stopper *stopper, uint64_t longest_ns)
{
    struct trace_core *const core = &stopper->core;
    const struct timespec left = clock_timespec(longest_ns);
    /* The signal stays unread, for the caller's own loop. */
    if (core->interrupted && ppoll(&(struct pollfd){signals_hold(), POLLIN}, 1, &left, NULL) > 0)
        trace_core_collect_interrupted(core);
}

uint64_t stopper_expire(struct stopper *stopper, uint64_t now_ns)
{
    return trace_core_expire(&stopper->core, now_ns);
}

bool stopper_is_awaiting(const struct stopper *stopper, pid_t tid)
{
    const struct sampled_thread *const thread = find_thread(stopper, tid);
    return thread && thread->is_requested;
}

bool stopper_awaits_any(const struct stopper *stopper)
{
    return stopper->core.interrupted;
}

bool stopper_is_following(const struct stopper *stopper, pid_t tid)
{
    const struct sampled_thread *const thread = find_thread(stopper, tid);
    if (!thread)
        return false;
    /* Its stack is worth one more stop, and its wait ends on time all the same. */
    const enum followed_call following = thread->tracee.guard.following;
    return thread->tracee.is_interrupted || following == FOLLOWING_TRANSFER ||
           following == FOLLOWING_QUESTION ||
           (following == FOLLOWING_WAIT && !thread->is_unsampled);
}

uint64_t stopper_calls_cut_short(const struct stopper *stopper)
{
    return stopper->core.calls_cut_short;
}
