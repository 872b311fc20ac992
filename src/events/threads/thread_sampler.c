/* Chooses a source and runs it, on a thread whose end releases whatever it traced. */
#include "events/threads/thread_sampler.h"

#include "events/threads/displacement.h"
#include "events/threads/holders.h"
#include "events/threads/inspect.h"
#include "events/threads/stops.h"
#include "target/find.h"
#include "target/signals.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TOLERATED_AFAR_PART = 3, TOLERATED_KERNEL_PART = 7, FEW_STOPS = 20 };

static const uint64_t HEARTBEAT_NS = 50 * NS_PER_MS;
static const uint64_t SETTLE_EVERY_NS = 100 * NS_PER_MS;
static const uint64_t SHORTEST_SLICE_NS = 100 * NS_PER_US;

static void pay(void *context, struct thread *thread, const struct stretch *stretch)
{
    struct sampler *const sampler = context;
    struct source_books *const books = &sampler->result->books;
    const bool is_running = stretch->activity.state < THREAD_RUNNABLE;
    books->counted_ns += stretch->length_ns;
    books->running_ns += is_running ? stretch->length_ns : 0;
    sampler->in_kernel_ns += stretch->activity.state == THREAD_IN_KERNEL ? stretch->length_ns : 0;
    struct watch *const watch = thread->source_data;
    const uint64_t unseen_ns = is_running ? MIN(stretch->length_ns, watch->unseen_start_ns) : 0;
    watch->unseen_start_ns -= unseen_ns;
    books->unseen_starts_ns += unseen_ns;
    if (!is_running && sampler->options->cpu_only)
        return;
    books->estimated_ns += stretch->is_estimate ? stretch->length_ns : 0;
    struct stretch in_life = *stretch;
    in_life.extent.from_ns = MAX(stretch->extent.from_ns, watch->born_ns);
    in_life.extent.to_ns = MIN(stretch->extent.to_ns, watch->ledger.now_ns);
    sampler->sink->count(sampler->sink->context, thread, &in_life);
}

static void settle(struct sampler *sampler, uint64_t now_ns)
{
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, now_ns);
    map_for_each (entry, &sampler->tree->threads) {
        struct watch *const watch = ((struct thread *)entry->pointer)->source_data;
        if (watch->is_unsettled)
            sampler->backend->thread_settling(sampler, watch, now_ns);
        watch->is_unsettled = false;
        ledger_settle(&watch->ledger, now_ns);
    }
    tree_time_read(&sampler->tree_time, now_ns, sampler->cpu_of_threads_ns);
}

static void on_thread_started(void *context, struct thread *thread)
{
    struct sampler *const sampler = context;
    const struct watch watch = {.thread = thread,
                                .call_fd = -1,
                                .stat_fd = -1,
                                .status_fd = -1,
                                .sched_fd = -1,
                                .schedule_fd = -1};
    thread->source_data = memory_copy(&watch, sizeof watch);
    if (sampler->sink->thread_starting)
        sampler->sink->thread_starting(sampler->sink->context, thread);
    if (sampler->start_ns)
        sampler_begin_thread(sampler, thread->source_data, true);
}

static void on_thread_ending(void *context, struct thread *thread)
{
    struct sampler *const sampler = context;
    struct watch *const watch = thread->source_data;
    const uint64_t end_ns = sampler->backend->thread_ending(sampler, watch);
    sampler->result->books.lifetimes_ns += time_between(watch->born_ns, end_ns);
    stops_explain_restarts(watch);
    ledger_close(&watch->ledger, end_ns);
    sampler_set_active(sampler, watch, false);
    inspect_close_files(sampler, watch);
    if (sampler->stopper)
        stopper_forget(sampler->stopper, thread);
    if (sampler->sink->thread_lived)
        sampler->sink->thread_lived(sampler->sink->context, thread, watch->born_ns,
                                    sampler->is_over ? UINT64_MAX : end_ns);
    if (sampler->sink->thread_ending)
        sampler->sink->thread_ending(sampler->sink->context, thread);
    free(watch->holding.awaiting);
    free(watch);
}

static void on_process_ending(void *context, struct process *process)
{
    const struct sample_sink *const sink = ((struct sampler *)context)->sink;
    if (sink->process_ending)
        sink->process_ending(sink->context, process);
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
    displacement_before_sleep(&sampler->displacement, MAX(until_ns, now_ns));
    const int ready = ppoll(sampler->waited_for.items, count, &time, NULL);
    sampler->woke_ns = clock_now_ns();
    sampler->due_ns = until_ns;
    displacement_after_sleep(&sampler->displacement, sampler->woke_ns, ready == 0);
    *has_signals = ready > 0 && sampler->waited_for.items[0].revents;
    return ready > *has_signals;
}

static bool target_has_ended(struct sampler *sampler, bool may_have_changed)
{
    if (!sampler->launch)
        return !process_tree_process(sampler->tree, sampler->pid);
    if (!sampler->launch->has_ended && may_have_changed && launch_is_over(sampler->launch)) {
        stops_read_last_counts(sampler, sampler->pid);
        launch_poll(sampler->launch);
    }
    return sampler->launch->has_ended;
}

static void intercept(struct sampler *sampler)
{
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, clock_now_ns());
    const struct process *const process = process_tree_process(sampler->tree, sampler->pid);
    if (process)
        stopper_intercept(sampler->stopper, process);
}

/* Fewer sweeps would not spare the stops that the target's own signals cause. */
static void collect_stops(struct sampler *sampler, uint64_t now_ns)
{
    const uint64_t asked = sampler->result->stops, unbudgeted_ns = sampler->unbudgeted_ns;
    stopper_collect(sampler->stopper);
    if (sampler->result->stops == asked)
        sampler->unbudgeted_ns = unbudgeted_ns + (clock_now_ns() - now_ns);
}

/* Returns whether the run is over; if not, profkit has been asked to suspend itself. */
static bool sample_until_interrupted(struct sampler *sampler)
{
    const struct sample_sink *const sink = sampler->sink;
    uint64_t tick_ns = 0;
    uint64_t heartbeat_ns = 0;
    uint64_t settled_ns = clock_now_ns();
    bool has_records = false;
    for (bool has_signals = !sampler->options->is_beside_tracer;;) {
        const uint64_t now_ns = clock_now_ns();
        /* After a suspension the kernel's counts run to now, so the run must as well. */
        if (time_between(sampler->end_ns, now_ns) > SETTLE_EVERY_NS)
            sampler->end_ns = now_ns;
        if (has_signals && signals_poll())
            return true;
        if (has_signals && signals_take_count(SIGTSTP))
            return false;
        if (has_signals)
            collect_stops(sampler, now_ns);
        if (now_ns >= tick_ns || has_records)
            tick_ns = sampler->backend->tick(sampler, MIN(now_ns, sampler->end_ns));
        stops_collect(sampler);
        const bool is_heartbeat = now_ns >= heartbeat_ns;
        if (sink->at_leisure && !stopper_awaits_any(sampler->stopper))
            sink->at_leisure(sink->context);
        if (is_heartbeat || (has_signals && sampler->options->intercepted_signal)) {
            heartbeat_ns = now_ns + HEARTBEAT_NS;
            if (now_ns >= settled_ns + SETTLE_EVERY_NS) {
                settled_ns = MIN(clock_now_ns(), sampler->end_ns);
                settle(sampler, settled_ns);
            }
            if (sampler->options->intercepted_signal)
                intercept(sampler);
            if (sink->heartbeat && !sink->heartbeat(sink->context, now_ns))
                return true;
        }
        const bool may_have_ended = is_heartbeat || (has_signals && signals_take_count(SIGCHLD));
        if (now_ns >= sampler->end_ns || target_has_ended(sampler, may_have_ended))
            return true;
        if (sampler_defer_sweep(sampler))
            tick_ns = sampler_next_sweep(sampler, 1);
        const uint64_t wait_ns = stopper_expire(sampler->stopper, now_ns);
        has_records = sleep_until(
            sampler, MIN(MIN(tick_ns, heartbeat_ns), MIN(wait_ns, sampler->end_ns)), &has_signals);
    }
}

static bool may_displace(const struct sampler *sampler)
{
    return sampler->has_schedules && !sampler->options->no_stop && !sampler->timer_suffices;
}

static void *run_tracer(void *context)
{
    struct sampler *const sampler = context;
    ask_to_be_punctual();
    struct stopper_options options = {.context = sampler,
                                      .signal_intercepted = on_signal_intercepted,
                                      .intercepted_signal = sampler->options->intercepted_signal,
                                      .launch = sampler->launch};
    stops_hook_into(&options);
    sampler->stopper = stopper_create(&options);
    sampler->own_cpu_ns = 0;
    sampler->woke_ns = clock_now_ns();
    displacement_init(&sampler->displacement, may_displace(sampler), &sampler->rescue);
    if (sampler->launch && !sampler->launch->is_released) {
        stopper_intercept_launch(sampler->stopper);
        launch_release(sampler->launch);
    }
    const bool is_over = sample_until_interrupted(sampler);
    if (is_over) {
        sampler->end_ns = MIN(sampler->end_ns, clock_now_ns());
        if (sampler->backend->thread_closing)
            vector_for_each (watch, &sampler->active)
                sampler->backend->thread_closing(sampler, *watch);
        tree_time_read(&sampler->tree_time, UINT64_MAX, sampler->cpu_of_threads_ns);
    }
    sampler->result->calls_cut_short += stopper_calls_cut_short(sampler->stopper);
    stopper_destroy(sampler->stopper);
    sampler->stopper = NULL;
    displacement_deinit(&sampler->displacement);
    map_for_each (entry, &sampler->tree->threads)
        ((struct watch *)((struct thread *)entry->pointer)->source_data)->stop.is_pending = false;
    rescue_dismiss(&sampler->rescue);
    return is_over ? sampler : NULL;
}

/* A suspended tracer would hold up its target, so Ctrl-Z ends the tracing first. */
static struct error *run(struct sampler *sampler)
{
    for (void *is_over = NULL; !is_over;) {
        if (!rescue_init(&sampler->rescue))
            return error_errno(errno, "cannot start the sampling thread");
        const bool reads_signals = !sampler->options->is_beside_tracer;
        if (reads_signals)
            signals_hold_also(SIGTSTP);
        pthread_t tracer;
        const int errnum = pthread_create(&tracer, NULL, run_tracer, sampler);
        if (!errnum) {
            rescue_watch(&sampler->rescue, tracer);
            pthread_join(tracer, &is_over);
        }
        close(sampler->rescue.fd);
        if (reads_signals)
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
    if (!no_perf || (launch_is_followed(sampler->launch) && sampler->launch->is_released))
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

/* Stops from another CPU find the kernel too often, and divide it unfairly among the calls. */
static bool is_skewed(const struct sampler *sampler)
{
    return !sampler->timer_suffices &&
           sampler->found_from_afar >
               MAX(sampler->found_in_kernel / TOLERATED_AFAR_PART, FEW_STOPS) &&
           sampler->in_kernel_ns > sampler->result->books.running_ns / TOLERATED_KERNEL_PART;
}

static void close_books(struct sampler *sampler)
{
    struct source_result *const result = sampler->result;
    if (sampler->backend->catch_up)
        sampler->backend->catch_up(sampler, sampler->end_ns);
    sampler->time_ns = MIN(sampler->end_ns, clock_now_ns());
    result->elapsed_ns = sampler->time_ns - sampler->start_ns;
    sampler->is_over = true;
    process_tree_clear(sampler->tree);
    result->is_skewed = is_skewed(sampler);
    result->has_fleeting_holders = holders_are_fleeting(sampler);
    result->has_books = !sampler->options->event;
    result->books.running_stacks = bookkeeper_running_stacks(&sampler->keeper);
    result->books.kernel_cpu_ns = tree_time_total(&sampler->tree_time, sampler->cpu_of_threads_ns);
}

struct error *thread_sampler_run(const struct source_options *options,
                                 const struct sample_sink *sink, struct process_tree *tree,
                                 pid_t pid, struct launch *launch, struct source_result *out)
{
    *out = (struct source_result){.interval_ns = options->interval_ns};
    struct sampler sampler = {options,          sink,         .tree = tree, .pid = pid,
                              .launch = launch, .result = out};
    vector_push(&sampler.waited_for,
                {.fd = options->is_beside_tracer ? -1 : signals_hold(), .events = POLLIN});
    sampler.keeper =
        (struct bookkeeper){&sampler, pay, options->interval_ns, options->counts_at_once};
    inspect_machine(&sampler);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    sampler.most_open_files = MIN(files.rlim_cur, INT32_MAX) / 5;
    tree->only_pid = options->no_children ? pid : 0;
    tree->hooks =
        (struct process_hooks){&sampler, on_thread_started, on_thread_ending, on_process_ending};

    struct error *error = start(&sampler);
    if (!error) {
        error = run(&sampler);
        close_books(&sampler);
        sampler.backend->finish(&sampler);
        if (!error && launch && options->intercepted_signal)
            error = launch_confirm(launch);
    }
    tree->hooks = (struct process_hooks){0};
    bookkeeper_deinit(&sampler.keeper);
    map_deinit(&sampler.wait_sites);
    map_deinit(&sampler.wait_addresses);
    vector_deinit(&sampler.queued);
    vector_deinit(&sampler.holders.waiters);
    vector_deinit(&sampler.active);
    vector_deinit(&sampler.waited_for);
    return error;
}
