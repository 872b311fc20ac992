/* What happens to the probes when threads start and end, programs change and libraries load. */
#include "probe/engine/engine.h"

#include "base/clock.h"
#include "base/text.h"
#include "probe/engine/refusal.h"
#include "probe/engine/state.h"
#include "probe/runtime/runtime.h"
#include "target/signals.h"
#include "target/stand_in.h"

#include <inttypes.h>

enum { MOST_WARNINGS = 100, ABOVE_FIRST_FRAME = 256 };

void engine_warn(struct probe_engine *engine, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_vformat(format, arguments);
    va_end(arguments);
    vector_for_each (warning, &engine->result.warnings)
        if (text_equal(*warning, text))
            return;
    if (engine->result.warnings.count < MOST_WARNINGS)
        vector_push(&engine->result.warnings, TAKE(text));
}

struct error *engine_blame(struct error *error, pid_t pid)
{
    AUTO_FREE char *path = error ? proc_executable(pid) : NULL;
    return path ? error_wrap(error, "cannot probe %s", path)
                : error_wrap(error, "cannot probe process %d", pid);
}

struct probed_process *engine_process_of(const struct tracee *thread)
{
    return thread->data ? ((const struct probed_thread *)thread->data)->process : NULL;
}

static const void *group_of(const struct tracee *thread)
{
    return engine_process_of(thread);
}

void engine_warn_of_missing(struct probe_engine *engine, struct error *error)
{
    if (error)
        engine_warn(engine, "%s are missing: %s.%s%s",
                    engine->client.counts_blocks ? "Blocks" : "Calls", error->message,
                    error->remedy ? " " : "", error->remedy ?: "");
    error_destroy(error);
}

static bool map_block(struct probe_engine *engine, struct tracee *thread,
                      struct probed_process *process, uint32_t block)
{
    if (block < process->mapped_blocks)
        return true;
    CLEANUP(injector_close) struct injector injector = {&engine->tracer, thread, -1};
    struct error *const error =
        (engine->options.trusts_seccomp ? NULL : refuse_sandbox(thread->tid))
            ?: injector_open(&engine->tracer, thread, &injector);
    CLEANUP(memory_layout_deinit) struct memory_layout layout = {0};
    memory_layout_read(thread->tid, &layout);
    const struct address_span span = layout.counters;
    if (!error)
        injector.detour = process->detour ?: injector_find_slack(&process->space);
    else if (thread->is_held)
        engine_warn(engine, "No room could be made for more threads in process %d: %s. %s",
                    thread->pid, error->message,
                    error->remedy ?: "If it has made itself undumpable, run with sudo.");
    error_destroy(error);
    const uint32_t blocks =
        span.start == process->counters->address
            ? counters_extend(process->counters, &injector, span.end - span.start, block)
            : 0;
    process->mapped_blocks = MAX(process->mapped_blocks, blocks);
    return blocks;
}

static bool is_left_out(const struct probe_engine *engine, const struct tracee *thread)
{
    return engine->options.no_children && thread->pid != engine->options.pid;
}

static struct thread_block block_of(const struct tracee *thread)
{
    const struct probed_thread *const probed = thread->data;
    return (struct thread_block){
        probed->process->counters, probed->block,           thread->pid, thread->tid,
        probed->own_stack_top,     probed->process->watched};
}

static void begin_watching(const struct probe_engine *engine, const struct tracee *thread)
{
    const struct block_watcher *const watcher = &engine->options.blocks;
    const struct thread_block block = block_of(thread);
    if (watcher->given && block.index != SPILL_BLOCK && !is_left_out(engine, thread))
        ((struct probed_thread *)thread->data)->watched = watcher->given(watcher->context, &block);
}

static void end_watching(const struct probe_engine *engine, const struct tracee *thread,
                         uint64_t now)
{
    const struct block_watcher *const watcher = &engine->options.blocks;
    struct probed_thread *const probed = thread->data;
    const struct thread_block block = block_of(thread);
    if (!probed->watched)
        return;
    probed->process->counters->keeps_spare = engine->is_finishing;
    watcher->ending(watcher->context, TAKE(probed->watched), &block, now);
}

void engine_give_block(struct probe_engine *engine, struct tracee *thread)
{
    struct probed_thread *const probed = thread->data;
    if (!probed || !probed->process->counters || probed->process->is_harvested)
        return;
    struct counter_file *const counters = probed->process->counters;
    /* A thread that was harvested may still be finishing a probe in its block. */
    if (engine->is_finishing)
        counters->unused_blocks.count = 0;
    probed->block = counters_take(counters, probed->stack_top);
    if (!map_block(engine, thread, probed->process, probed->block)) {
        counters_give_back(counters, probed->block);
        probed->block = SPILL_BLOCK;
    }
    struct saved_registers registers;
    if (!saved_registers_read(thread->tid, &registers))
        return;
    thread_set_block(&registers, counters_address(counters, probed->block));
    saved_registers_write(thread->tid, &registers);
    probed->has_block = true;
    begin_watching(engine, thread);
    engine->result.spilled_threads += probed->block == SPILL_BLOCK;
}

static uint64_t top_of_new_stack(const struct tracee *thread)
{
    struct saved_registers registers = {0};
    saved_registers_read(thread->tid, &registers);
    return stopped_sp(&registers) + ABOVE_FIRST_FRAME;
}

static void on_created(void *context, struct tracee *child, const struct tracee *creator,
                       bool shares_memory)
{
    const struct probed_thread *const parent = creator->data;
    if (!parent)
        return;
    struct probed_thread *const probed = child->data = memory_zeroed(1, sizeof *probed);
    probed->stack_top = parent->stack_top;
    probed->own_stack_top = parent->own_stack_top;
    probed->process = shares_memory ? parent->process : process_copy(parent->process);
    probed->process->users += shares_memory;
    const struct process_watcher *const watcher = parent->process->watcher;
    if (!shares_memory && parent->process->watched && !parent->process->is_harvested &&
        !is_left_out(context, child))
        probed->process->watched =
            watcher->forked(watcher->context, parent->process->watched, child->pid);
}

static void on_started(void *context, struct tracee *thread)
{
    struct probed_thread *const probed = thread->data;
    if (probed && thread->tid != thread->pid)
        probed->own_stack_top = probed->stack_top = top_of_new_stack(thread);
    engine_give_block(context, thread);
}

static void harvest(struct probe_engine *engine, const struct tracee *thread, uint64_t now)
{
    struct probed_thread *const probed = thread->data;
    if (!probed || !probed->has_block)
        return;
    end_watching(engine, thread, now);
    CLEANUP(call_tree_deinit) struct call_tree unwanted = {0};
    counters_harvest(probed->process->counters, probed->block, thread->tid, now,
                     engine->counter_count,
                     is_left_out(engine, thread) ? &unwanted : &engine->result.tree);
    probed->has_block = false;
}

static void on_ending(void *context, struct tracee *thread)
{
    harvest(context, thread, runtime_ticks());
    process_release(engine_process_of(thread));
    free(TAKE(thread->data));
}

static struct error *install(struct probe_engine *engine, struct tracee *thread,
                             const struct process_work *work)
{
    struct probed_process *const process = ((struct probed_thread *)thread->data)->process;
    /* Until the command's own code has run, its filters can only be profkit's. */
    const bool has_run = !process->is_first_program || process->batches;
    if (work->has_probes && has_run && !engine->options.trusts_seccomp)
        TRY(refuse_sandbox(thread->tid));
    /* No other thread needs holding, as none has run the new code. */
    CLEANUP(held_process_deinit) struct held_process held = {process};
    TRY(injector_open(&engine->tracer, thread, &held.injector));
    if (work->has_probes)
        memory_layout_read(thread->tid, &held.layout);
    if (work->has_probes && !process->counters) {
        TRY(process_share_counters(engine, process, &held.injector, &held.layout));
        engine_give_block(engine, thread);
        memory_layout_read(thread->tid, &held.layout);
    }
    return process_install(engine, &held, work);
}

/* No code of the command has run yet, so a refusal counts as one at its exec. */
static struct error *approve_libraries(struct probe_engine *engine, const struct process_work *work)
{
    const struct probe_client *const client = &engine->client;
    struct error *const error = client->approve_libraries
                                    ? client->approve_libraries(client->context, &work->executable)
                                    : NULL;
    engine->has_first_program &= !error;
    return error;
}

static struct error *probe_new_objects(struct probe_engine *engine, struct tracee *thread,
                                       enum process_moment moment)
{
    struct probed_process *const process = ((struct probed_thread *)thread->data)->process;
    struct process_work work = {0};
    const uint64_t started = clock_now_ns();
    struct error *error =
        engine_blame(process_survey(engine, process, thread->tid, moment, &work), thread->pid);
    if (!error && !engine->has_first_program)
        error = engine->client.approve(engine->client.context, &work.executable, false);
    const bool is_launched =
        work.has_libraries && process->is_first_program && !engine->has_first_libraries;
    if (!error && is_launched)
        error = approve_libraries(engine, &work);
    error = error ?: engine_blame(install(engine, thread, &work), thread->pid);
    if (!error && is_launched) {
        engine->has_first_libraries = true;
        if (engine->client.on_launched)
            engine->client.on_launched(engine->client.context);
    }
    vector_deinit(&work.objects);
    engine->patching_ns += clock_now_ns() - started;
    return error;
}

/* The first program is not worth running without probes. Later ones run on without. */
static void note_failure(struct probe_engine *engine, const struct tracee *thread,
                         struct error *error)
{
    if (error && !engine->has_first_program) {
        engine->failure = error;
        kill(thread->pid, SIGKILL);
        return;
    }
    if (thread->is_held)
        engine_warn_of_missing(engine, error);
    else
        error_destroy(error);
}

/* Lets the program start afresh without a tracer, so that it gets its privileges. */
static void dismiss(struct probe_engine *engine, struct tracee *thread)
{
    struct address_space *const space = &((struct probed_thread *)thread->data)->process->space;
    AUTO_FREE char *path = proc_executable(thread->pid);
    CLEANUP(injector_close) struct injector injector;
    error_destroy(injector_open(&engine->tracer, thread, &injector));
    address_space_load(space, &engine->files, thread->tid);
    injector.detour = injector_find_slack(space);
    thread->stays_traced = !path || !injector_exec_again(&injector, path);
}

static void on_executed(void *context, struct tracee *thread)
{
    struct probe_engine *const engine = context;
    struct probed_thread *const probed = thread->data = memory_zeroed(1, sizeof *probed);
    *probed = (struct probed_thread){process_create(), top_of_new_stack(thread)};
    probed->own_stack_top = probed->stack_top;
    probed->process->is_settled = true;
    probed->process->is_first_program = !engine->has_first_program;
    struct error *const refusal = engine_blame(refuse_lost_privileges(thread->pid), thread->pid);
    if (refusal && engine->has_first_program)
        dismiss(engine, thread);
    if (is_left_out(engine, thread)) {
        /* It has no probes now, and a tracer would still fail a debugger or LeakSanitizer. */
        thread->stays_traced &= refusal != NULL;
        error_destroy(refusal);
    } else if (refusal || !engine->is_finishing) {
        note_failure(engine, thread, refusal ?: probe_new_objects(engine, thread, MOMENT_EXEC));
    }
    engine->has_first_program = true;
}

static void on_libraries_changed(struct probe_engine *engine, struct tracee *thread)
{
    const struct probed_thread *const probed = thread->data;
    const uint64_t stopped = runtime_ticks();
    if (!engine->is_finishing && !probed->process->is_partly_probed &&
        (!tracer_is_holding(&engine->tracer, thread) || faults_want_hold(probed->process)))
        note_failure(engine, thread, probe_new_objects(engine, thread, MOMENT_LOADED));
    if (probed->has_block)
        counters_forgive(probed->process->counters, probed->block, runtime_ticks() - stopped);
}

static enum signal_verdict on_signalled(void *context, struct tracee *thread, int signal)
{
    const struct probed_thread *const probed = thread->data;
    struct saved_registers registers;
    const bool is_fault = signal_may_be_fault(signal);
    if (!(runtime_may_notify_by(signal) || signal == CANCEL_SIGNAL || is_fault) || !probed ||
        !saved_registers_read(thread->tid, &registers))
        return SIGNAL_DELIVER;
    if (is_fault)
        return faults_judge(context, thread, registers);
    if (signal == CANCEL_SIGNAL)
        return cancellation_judge(context, thread, registers);
    if (stopped_pc(&registers) != probed->process->notified_at)
        return SIGNAL_DELIVER;
    on_libraries_changed(context, thread);
    return SIGNAL_DISCARD;
}

static void on_returned(void *context, struct tracee *thread)
{
    faults_see_return(context, thread);
}

struct probe_engine *probe_engine_create(const struct probe_options *options,
                                         const struct probe_client *client)
{
    struct probe_engine *const engine = memory_zeroed(1, sizeof *engine);
    *engine =
        (struct probe_engine){*options, *client,
                              .settings = {.measures_time = options->measures_time,
                                           .measures_cpu = options->measures_cpu,
                                           .measures_latency = options->measures_latency,
                                           .is_light = options->is_light,
                                           .slowest_count = options->slowest_count},
                              .tracer.hooks = {engine, on_created, on_started, on_executed,
                                               on_signalled, on_returned, group_of, on_ending},
                              .files.release_data = patch_cache_release};
    engine->tracer.is_end_wanted = options->is_end_wanted;
    engine->tracer.guest = options->guest;
    engine->settings.routines = options->routines ?: counters_choose_routines(&engine->settings);
    return engine;
}

static struct error *start(struct probe_engine *engine)
{
    const struct probe_options *const options = &engine->options;
    if (options->measures_time)
        TRY(calibration_measure(counters_choose_routines(&engine->settings),
                                &engine->settings.calibration));
    if (options->measures_time && !calibration_is_clock_steady())
        engine_warn(
            engine,
            "Times may be wrong: the kernel does not trust this machine's time-stamp counter.");
    if (launch_is_followed(options->launch)) {
        TRY(tracer_follow_launch(&engine->tracer, options->launch));
        launch_release(options->launch);
        return NULL;
    }
    TRY(attach_and_install(engine));
    if (options->on_attached)
        options->on_attached();
    return NULL;
}

static void retire(struct probe_engine *engine, struct probed_process *process, pid_t pid)
{
    const uint64_t now = runtime_ticks();
    map_for_each (entry, &engine->tracer.core.threads)
        if (engine_process_of(entry->pointer) == process)
            harvest(engine, entry->pointer, now);
    process->is_harvested = true;
    remove_probes(engine, process, pid);
    process->is_retired = true;
}

/* One at a time, so that none waits for the others. The last stays held. Low ids come first, as
 * those are mostly the parents, which would otherwise go on making children with probes. */
static void retire_all(struct probe_engine *engine)
{
    struct tracer *const tracer = &engine->tracer;
    for (;;) {
        const struct tracee *next = NULL;
        map_for_each (entry, &tracer->core.threads) {
            const struct probed_process *const process = engine_process_of(entry->pointer);
            if (process && process->counters && !process->is_retired &&
                (!next || (pid_t)entry->key < next->tid))
                next = entry->pointer;
        }
        if (!next)
            return;
        struct probed_process *const process = engine_process_of(next);
        const pid_t pid = next->pid;
        process->users++;
        tracer_resume_all(tracer);
        tracer_hold(tracer, process);
        retire(engine, process, pid);
        stand_in_note_progress();
        process_release(process);
    }
}

static void warn_of_doubtful_time(struct probe_engine *engine)
{
    const double NOTABLE_SHARE = 0.02;
    const struct call_tree *const tree = &engine->result.tree;
    const double ns = tree->doubtful > 0 ? (double)tree->doubtful / tree->ticks_per_ns : 0;
    if (ns > NOTABLE_SHARE * (double)engine->result.elapsed_ns)
        engine_warn(
            engine,
            "%.1f ms passed in long stretches among calls that --light did not time. That time "
            "stands under their callers, but may be that of a function whose times are estimated.",
            ns / (double)NS_PER_MS);
}

/* What a probe costs among real instructions differs from its measured cost by some nanoseconds. */
static void warn_of_short_calls(struct probe_engine *engine)
{
    const double MANY_CALLS = 1e6, SHORT_CALL_NS = 25;
    const struct call_tree *const tree = &engine->result.tree;
    double calls = 0, ticks = 0;
    vector_for_each (context, &tree->contexts) {
        calls += (double)context->totals.calls;
        ticks += (double)context->totals.elapsed - (double)context->totals.off_cpu;
    }
    if (calls >= MANY_CALLS && tree->ticks_per_ns > 0 &&
        ticks / tree->ticks_per_ns < calls * SHORT_CALL_NS)
        engine_warn(engine, "Times are rough: the calls are no longer than their probes, and each "
                            "may add or take some nanoseconds. Counts are exact. For better times, "
                            "probe fewer functions or use `profkit sample`.");
}

static void finish(struct probe_engine *engine)
{
    struct tracer *const tracer = &engine->tracer;
    engine->is_finishing = true;
    retire_all(engine);
    map_for_each (entry, &tracer->core.threads)
        on_ending(engine, entry->pointer);
    tracer_detach(tracer);
    if (engine->result.tree.has_revived)
        engine_warn(engine, "A signal's or a coroutine's stack lies within a thread's own. Some "
                            "calls are therefore under an outer function in place of their caller, "
                            "and some self time is too.");
    warn_of_doubtful_time(engine);
    warn_of_short_calls(engine);
    if (engine->result.tree.lacks_lengths)
        engine_warn(engine, "A thread called more functions than it has histograms for, so some "
                            "have no percentiles. Probe fewer functions.");
    if (engine->result.tree.lacks_slowest)
        engine_warn(engine, "A thread had no room for the slowest calls of every function. Ask "
                            "for fewer calls, or probe fewer functions.");
    if (engine->result.tree.has_unreturned)
        engine_warn(engine,
                    "Some calls were ended by one higher on the stack, and never returned. "
                    "That is right after a longjmp. If a signal's or a coroutine's stack is "
                    "a local array, their times are too short.");
    if (engine->result.spilled_threads && !engine->client.counts_blocks)
        engine_warn(engine,
                    "The calls of %" PRIu64
                    " thread%s are missing: there was no room for more at once.",
                    engine->result.spilled_threads, text_plural(engine->result.spilled_threads));
    if (tracer->core.calls_cut_short)
        engine_warn(engine, "A stop made %" PRIu64 " system call%s return early, as Ctrl-Z can.",
                    tracer->core.calls_cut_short, text_plural(tracer->core.calls_cut_short));
}

/* The time for which profkit holds a process to patch it is no part of the duration. */
static void run_for_duration(struct probe_engine *engine, uint64_t started)
{
    const uint64_t duration = engine->options.duration_ns;
    for (uint64_t granted = UINT64_MAX; granted != engine->patching_ns;) {
        granted = engine->patching_ns;
        while (tracer_run(&engine->tracer, duration ? started + duration + granted : 0))
            faults_change_windows(engine);
    }
    const struct launch *const launch = engine->options.launch;
    if (launch && launch->has_ended && !engine->options.no_children &&
        engine->tracer.core.threads.count)
        engine_warn(engine, "Some processes outlived the command; their later %s are missing.",
                    engine->client.counts_blocks ? "blocks and frees" : "calls");
}

struct error *probe_engine_run(struct probe_engine *engine)
{
    struct error *const error = start(engine);
    const uint64_t started = clock_now_ns();
    if (!error)
        run_for_duration(engine, started);
    engine->result.started_ns = engine->started_ns ?: started;
    engine->result.elapsed_ns = clock_now_ns() - engine->result.started_ns;
    finish(engine);
    if (error || engine->failure)
        return error ?: TAKE(engine->failure);
    return engine->has_first_program ? NULL : launch_confirm(engine->options.launch);
}

const struct probe_result *probe_engine_result(const struct probe_engine *engine)
{
    return &engine->result;
}

void probe_engine_destroy(struct probe_engine *engine)
{
    if (!engine)
        return;
    call_tree_deinit(&engine->result.tree);
    vector_for_each (warning, &engine->result.warnings)
        free(*warning);
    vector_deinit(&engine->result.warnings);
    file_cache_deinit(&engine->files);
    free(engine);
}
