/* Chooses a source and runs it, on a thread whose end releases whatever it traced. */
#include "base/clock.h"
#include "events/threads/inspect.h"
#include "target/find.h"
#include "target/signals.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t HEARTBEAT_NS = 50 * NS_PER_MS;
static const uint64_t SHORTEST_SLICE_NS = 100 * NS_PER_US;

static void on_thread_started(void *context, struct thread *thread)
{
    struct sampler *const sampler = context;
    const struct watch watch = {.thread = thread, .syscall_fd = -1, .schedule_fd = -1};
    thread->source_data = memory_copy(&watch, sizeof watch);
    sampler->backend->thread_started(sampler, thread->source_data);
}

static void on_thread_ending(void *context, struct thread *thread)
{
    struct sampler *const sampler = context;
    struct watch *const watch = thread->source_data;
    sampler->backend->thread_ending(sampler, watch);
    sampler_set_active(sampler, watch, false);
    look_close_files(sampler, watch);
    if (sampler->stopper)
        stopper_forget(sampler->stopper, thread);
    if (sampler->sink->thread_ending)
        sampler->sink->thread_ending(sampler->sink->context, thread);
    free(watch);
}

static void on_process_ending(void *context, struct process *process)
{
    const struct sample_sink *const sink = ((struct sampler *)context)->sink;
    if (sink->process_ending)
        sink->process_ending(sink->context, process);
}

static void on_stopped(void *context, const struct stopped_thread *stopped)
{
    struct sampler *const sampler = context;
    sampler->result->stops++;
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, clock_now_ns());
    struct watch *const watch = sampler_watch(sampler, stopped->tid);
    if (!watch || !watch->stop_is_pending)
        return;
    const struct sighting sighting = look_at_stopped(sampler, watch, stopped);
    watch->stop_is_pending = false;
    if (watch->look.is_on)
        looking_stopped(sampler, watch, sighting);
    else
        sampler->backend->thread_stopped(sampler, watch, sighting);
}

static void on_still_in_call(void *context, pid_t tid)
{
    struct watch *const watch = sampler_watch(context, tid);
    if (watch && watch->look.is_on)
        watch->look.confirmed_ns = clock_now_ns();
}

static void on_signal_intercepted(void *context)
{
    struct sampler *const sampler = context;
    /* The samples so far belong to the time before the signal. */
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, clock_now_ns());
    sampler->sink->signal_intercepted(sampler->sink->context);
}

/* A late wake-up is a biased sample. A short slice lets this thread in ahead of busy ones without
 * any more CPU time, and needs no privilege; kernels before 6.12 ignore it. */
static void ask_to_be_punctual(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                    .slice_ns = SHORTEST_SLICE_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* Returns whether the backend has something to read. */
static bool sleep_until(struct sampler *sampler, uint64_t until_ns, bool *has_signals)
{
    const uint64_t now_ns = clock_now_ns();
    const struct timespec time = clock_timespec(until_ns - MIN(now_ns, until_ns));
    /* Rings cannot fill within a short sleep, and each descriptor costs. */
    const nfds_t count = until_ns > now_ns + 2 * NS_PER_MS || sampler->options->event
                             ? sampler->waited_for.count
                             : 1;
    const int ready = ppoll(sampler->waited_for.items, count, &time, NULL);
    *has_signals = ready > 0 && sampler->waited_for.items[0].revents;
    return ready > *has_signals;
}

static bool target_has_ended(struct sampler *sampler, bool may_have_changed)
{
    if (!sampler->launch)
        return !process_tree_process(sampler->tree, sampler->pid);
    return sampler->launch->has_ended || (may_have_changed && launch_poll(sampler->launch));
}

static void intercept(struct sampler *sampler)
{
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, clock_now_ns());
    const struct process *const process = process_tree_process(sampler->tree, sampler->pid);
    if (process)
        stopper_intercept(sampler->stopper, process);
}

/* Returns whether the run is over; if not, profkit has been asked to suspend itself. */
static bool sample_until_interrupted(struct sampler *sampler)
{
    const struct sample_sink *const sink = sampler->sink;
    uint64_t tick_ns = 0;
    uint64_t heartbeat_ns = 0;
    bool has_records = false;
    for (bool has_signals = true;;) {
        const uint64_t now_ns = clock_now_ns();
        if (has_signals && signals_poll())
            return true;
        if (has_signals && signals_take_count(SIGTSTP))
            return false;
        if (has_signals)
            stopper_collect(sampler->stopper);
        if (now_ns >= tick_ns || has_records)
            tick_ns = sampler->backend->tick(sampler, MIN(now_ns, sampler->end_ns));
        if (sampler->has_asked)
            stopper_collect_requested(sampler->stopper);
        sampler->has_asked = false;
        const bool is_heartbeat = now_ns >= heartbeat_ns;
        if (is_heartbeat || (has_signals && sampler->options->intercepted_signal)) {
            heartbeat_ns = now_ns + HEARTBEAT_NS;
            if (sampler->options->intercepted_signal)
                intercept(sampler);
            if (sink->heartbeat && !sink->heartbeat(sink->context, now_ns))
                return true;
        }
        const bool may_have_ended = is_heartbeat || (has_signals && signals_take_count(SIGCHLD));
        if (now_ns >= sampler->end_ns || target_has_ended(sampler, may_have_ended))
            return true;
        const uint64_t wait_ns = stopper_expire(sampler->stopper, now_ns);
        has_records = sleep_until(
            sampler, MIN(MIN(tick_ns, heartbeat_ns), MIN(wait_ns, sampler->end_ns)), &has_signals);
    }
}

static void *run_tracer(void *context)
{
    struct sampler *const sampler = context;
    ask_to_be_punctual();
    sampler->stopper = stopper_create(
        &(struct stopper_options){sampler, on_stopped, on_still_in_call, on_signal_intercepted,
                                  sampler->options->intercepted_signal, sampler->launch});
    if (sampler->launch && !sampler->launch->is_released) {
        stopper_intercept_launch(sampler->stopper);
        launch_release(sampler->launch);
    }
    const bool is_over = sample_until_interrupted(sampler);
    if (is_over)
        sampler->end_ns = MIN(sampler->end_ns, clock_now_ns());
    sampler->result->calls_cut_short += stopper_calls_cut_short(sampler->stopper);
    stopper_destroy(sampler->stopper);
    sampler->stopper = NULL;
    map_for_each (entry, &sampler->tree->threads)
        ((struct watch *)((struct thread *)entry->pointer)->source_data)->stop_is_pending = false;
    return is_over ? sampler : NULL;
}

/* A suspended tracer would hold up its target, so Ctrl-Z ends the tracing first. */
static struct error *run(struct sampler *sampler)
{
    for (void *is_over = NULL; !is_over;) {
        signals_hold_also(SIGTSTP);
        pthread_t tracer;
        const int errnum = pthread_create(&tracer, NULL, run_tracer, sampler);
        if (!errnum)
            pthread_join(tracer, &is_over);
        signals_release(SIGTSTP);
        if (errnum)
            return error_errno(errnum, "cannot start the sampling thread");
        if (!is_over)
            raise(SIGTSTP);
    }
    return NULL;
}

static struct error *start_backend(struct sampler *sampler, const struct source_backend *backend)
{
    sampler->backend = backend;
    sampler->result->name = backend->name;
    return backend->start(sampler);
}

static struct error *start(struct sampler *sampler)
{
    const struct source_options *const options = sampler->options;
    const int refusal = options->intercepted_signal ? ptrace_refusal(sampler->pid) : 0;
    if (refusal)
        return explain_ptrace_refusal(sampler->pid, refusal);
    if (options->kind == SOURCE_PTRACE)
        return start_backend(sampler, &ptrace_backend);
    struct error *const no_perf = start_backend(sampler, &perf_backend);
    if (!no_perf || (sampler->launch && sampler->launch->is_released))
        return no_perf;
    if (options->kind == SOURCE_PERF || options->event)
        return error_wrap(no_perf, "cannot sample with perf");
    snprintf(sampler->result->note, sizeof sampler->result->note, "%s", no_perf->message);
    error_destroy(no_perf);
    struct error *const error = start_backend(sampler, &ptrace_backend);
    if (error && error->kind == ERROR_FAILURE && perf_access()->errnum) {
        AUTO_FREE char *no_ptrace = error->message;
        error->message = string_format("%s, and %s", no_ptrace, sampler->result->note);
    }
    return error;
}

struct error *thread_sampler_run(const struct source_options *options,
                                 const struct sample_sink *sink, struct process_tree *tree,
                                 pid_t pid, struct launch *launch, struct source_result *out)
{
    *out = (struct source_result){0};
    struct sampler sampler = {options,          sink,         .tree = tree, .pid = pid,
                              .launch = launch, .result = out};
    vector_push(&sampler.waited_for, {.fd = signals_hold(), .events = POLLIN});
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    sampler.most_open_files = MIN(files.rlim_cur, INT32_MAX) / 5;
    tree->hooks =
        (struct process_hooks){&sampler, on_thread_started, on_thread_ending, on_process_ending};

    struct error *error = start(&sampler);
    if (!error) {
        error = run(&sampler);
        if (sampler.backend->catch_up)
            sampler.backend->catch_up(&sampler, sampler.end_ns);
        sampler.time_ns = MIN(sampler.end_ns, clock_now_ns());
        out->elapsed_ns = sampler.time_ns - sampler.start_ns;
        process_tree_clear(tree);
        sampler.backend->finish(&sampler);
        if (!error && launch && options->intercepted_signal)
            error = launch_confirm(launch);
    }
    tree->hooks = (struct process_hooks){0};
    vector_deinit(&sampler.active);
    vector_deinit(&sampler.waited_for);
    return error;
}
