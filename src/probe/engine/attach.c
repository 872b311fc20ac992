/* Putting probes into a process that runs, and taking them out of one. All planning comes first,
 * so that the threads are held only for the writing. */
#include "base/clock.h"
#include "base/file.h"
#include "probe/engine/refusal.h"
#include "probe/engine/state.h"
#include "target/find.h"
#include "target/signals.h"
#include "target/stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The pauses between attempts grow, so these come to about ten seconds and one. */
enum { HOLD_ATTEMPTS = 320, ATTEMPTS_FOR_SIGNAL_FRAMES = 100, PAUSE_STEP_NS = 200000 };

static void unpatch(struct held_process *held)
{
    vector_for_each (region, &held->process->regions)
        if (region->is_in_use)
            positions_unpatch(&held->injector, &held->positions, region);
}

/* Whether a thread has yet to leave the stubs of an earlier run. A signal frame may be a dead one,
 * so in the end it only keeps its region from being reused. */
static bool is_in_old_stubs(const struct held_process *held, bool minds_signal_frames)
{
    bool is_inside = false;
    vector_for_each (position, &held->positions)
        vector_for_each (region, &held->process->regions)
            if (position->pc - region->address < region->size) {
                is_inside |= !position->stored_at || minds_signal_frames;
                region->is_in_use = true;
            }
    return is_inside;
}

/* Threads that were only just seized become `process`'s. */
static void adopt_seized(struct tracer *tracer, struct probed_process *process, pid_t pid)
{
    map_for_each (entry, &tracer->core.threads) {
        struct tracee *const tracee = entry->pointer;
        if (tracee->pid != pid || tracee->data)
            continue;
        struct probed_thread *const thread = tracee->data = memory_zeroed(1, sizeof *thread);
        thread->process = process;
        process->users++;
    }
}

/* A thread that was seized in the middle of a clone makes one that nobody traces, which would meet
 * the probes without a block. It can be listed once its maker has stopped. */
static struct error *hold_every_thread(struct tracer *tracer, struct held_process *held, pid_t pid)
{
    for (;;) {
        TRY(cancellation_hold_between(tracer, held));
        const size_t known = tracer->core.threads.count;
        TRY(tracer_attach_also(tracer, pid));
        if (tracer->core.threads.count == known)
            return NULL;
        held_process_deinit(held);
        adopt_seized(tracer, held->process, pid);
    }
}

static struct error *hold_outside_stubs(struct tracer *tracer, struct held_process *held, pid_t pid)
{
    for (unsigned attempt = 1; attempt < HOLD_ATTEMPTS; attempt++) {
        TRY(hold_every_thread(tracer, held, pid));
        held->process->regions.count = 0;
        regions_find(&held->injector, &held->layout, &held->process->regions);
        unpatch(held);
        if (!is_in_old_stubs(held, attempt < ATTEMPTS_FOR_SIGNAL_FRAMES))
            return NULL;
        held_process_deinit(held);
        tracer_resume_all(tracer);
        tracer_run(tracer, clock_now_ns() + attempt * PAUSE_STEP_NS);
    }
    return error_new("a thread stays inside the probes of an earlier run");
}

static struct error *check_threads(const struct probe_engine *engine,
                                   const struct held_process *held)
{
    const struct address_span old = held->layout.counters;
    vector_for_each (position, &held->positions) {
        struct saved_registers registers;
        if (saved_registers_read(position->thread->tid, &registers) && thread_block(&registers) &&
            (thread_block(&registers) < old.start || thread_block(&registers) >= old.end))
            return error_new("it uses the " BLOCK_REGISTER_NAME " register, which the probes need");
    }
    return engine->options.trusts_seccomp ? NULL : refuse_sandbox(held->injector.thread->tid);
}

/* The thread may be on a coroutine's stack, which can be unmapped at any time. C libraries put a
 * later thread's own just below its thread pointer. */
static uint64_t top_of_own_stack(const struct memory_layout *layout, const struct tracee *thread,
                                 const struct saved_registers *saved)
{
    struct registers registers;
    registers_from_ptrace(saved, &registers);
    if (thread->tid != thread->pid)
        return registers.value[REGISTER_THREAD_POINTER];
    vector_for_each (span, &layout->spans)
        if (span->is_main_stack)
            return span->end;
    return 0;
}

static void give_blocks(struct probe_engine *engine, const struct held_process *held)
{
    vector_for_each (position, &held->positions) {
        struct saved_registers registers;
        if (position->stored_at || !saved_registers_read(position->thread->tid, &registers))
            continue;
        const struct address_span *const stack =
            memory_layout_find(&held->layout, stopped_sp(&registers));
        struct probed_thread *const probed = position->thread->data;
        probed->stack_top = stack ? stack->end : 0;
        probed->own_stack_top = top_of_own_stack(&held->layout, position->thread, &registers);
        engine_give_block(engine, position->thread);
    }
}

static struct error *install_new_objects(struct probe_engine *engine, struct held_process *held)
{
    struct probed_process *const process = held->process;
    struct process_work work = {0};
    struct error *error =
        process_survey(engine, process, held->injector.thread->tid, MOMENT_ATTACH, &work);
    if (!error && !process->counters) {
        error = process_share_counters(engine, process, &held->injector, &held->layout);
        if (!error)
            give_blocks(engine, held);
    }
    error = error ?: process_install(engine, held, &work);
    vector_deinit(&work.objects);
    return error;
}

static struct error *install_held(struct probe_engine *engine, struct held_process *held, pid_t pid)
{
    /* A child that was born in a break has the first of its parent's probes. */
    if (held->process->is_partly_probed) {
        TRY(cancellation_hold_between(&engine->tracer, held));
    } else {
        TRY(hold_outside_stubs(&engine->tracer, held, pid));
        TRY(check_threads(engine, held));
    }
    held->may_have_breaks = true;
    TRY(install_new_objects(engine, held));
    /* Libraries may have come and gone in the breaks. */
    held->may_have_breaks = false;
    if (held->process->is_partly_probed) {
        process_forget_reloaded(held);
        TRY(install_new_objects(engine, held));
    }
    held_process_forgive(held);
    held->process->is_partly_probed = false;
    return NULL;
}

static struct error *plan_ahead(struct probe_engine *engine, struct probed_process *process,
                                pid_t pid, struct probe_object *executable)
{
    const pid_t tid = proc_live_thread(pid);
    struct process_work work = {0};
    struct error *const error = (engine->options.trusts_seccomp ? NULL : refuse_sandbox(tid))
                                    ?: process_survey(engine, process, tid, MOMENT_ATTACH, &work);
    vector_deinit(&work.objects);
    *executable = work.executable;
    return engine_blame(error, pid);
}

/* For a process that is traced. */
static struct error *install_in(struct probe_engine *engine, struct probed_process *process,
                                pid_t pid)
{
    adopt_seized(&engine->tracer, process, pid);
    CLEANUP(held_process_deinit) struct held_process held = {process};
    struct error *const error = install_held(engine, &held, pid);
    process->is_settled = true;
    tracer_resume_all(&engine->tracer);
    return engine_blame(error, pid);
}

/* Plans are kept, and traced threads wait while one is made. Failures will show again. */
static void plan_descendants(struct probe_engine *engine)
{
    AUTO_FREE struct pid_list family = {0};
    proc_list_children(engine->options.pid, &family);
    for (size_t i = 0; i < family.count && !signals_poll(); i++) {
        const pid_t pid = family.items[i];
        if (stand_in_is_own(pid))
            continue;
        struct probed_process *const process = process_create();
        error_destroy(plan_ahead(engine, process, pid, &(struct probe_object){0}));
        process_release(process);
        proc_list_children(pid, &family);
    }
}

/* Without the right to trace a process its libraries cannot be listed, and seem to be missing. */
static struct error *approve_root(const struct probe_engine *engine,
                                  const struct probe_object *executable)
{
    struct error *const error = engine->client.approve(engine->client.context, executable, true);
    if (!error)
        return NULL;
    AUTO_CLOSE int memory = proc_open(proc_live_thread(engine->options.pid), "mem", O_RDONLY);
    if (memory >= 0 || errno != EACCES)
        return error;
    error_destroy(error);
    return explain_ptrace_refusal(engine->options.pid, EPERM);
}

static struct error *attach_to_root(struct probe_engine *engine, struct probed_process *process)
{
    const pid_t pid = engine->options.pid;
    struct probe_object executable;
    TRY(plan_ahead(engine, process, pid, &executable));
    TRY(approve_root(engine, &executable));
    if (!engine->options.no_children)
        plan_descendants(engine);
    if (stand_in_was_killed())
        return error_new("profkit was killed");
    TRY(tracer_attach(&engine->tracer, pid, engine->options.launch));
    return install_in(engine, process, pid);
}

/* One that was born after its parent was seized is traced already, and may have its probes. */
static struct error *attach_to_descendant(struct probe_engine *engine, pid_t pid)
{
    const struct tracee *const traced = tracer_thread_of(&engine->tracer, pid);
    struct probed_process *process = traced ? engine_process_of(traced) : NULL;
    struct proc_status status;
    /* One whose birth has yet to be reported is the copy of a parent that has its probes. */
    if (traced ? !process || process->is_settled
               : proc_read_status(pid, &status) && status.tracer == gettid())
        return NULL;
    if (process)
        process->users++;
    else
        process = process_create();
    struct error *error = plan_ahead(engine, process, pid, &(struct probe_object){0});
    if (!error && !traced)
        error = tracer_attach_also(&engine->tracer, pid);
    error = error ?: install_in(engine, process, pid);
    process->is_settled = true;
    process_release(process);
    return error;
}

/* Children that were born in a break, and whose parents have left them since. */
static void list_partly_probed(const struct probe_engine *engine, struct pid_list *out)
{
    map_for_each (entry, &engine->tracer.core.threads) {
        const struct tracee *const thread = entry->pointer;
        const struct probed_process *const process = engine_process_of(thread);
        if (process && process->is_partly_probed && !process->is_settled &&
            thread->tid == thread->pid)
            vector_push(out, thread->pid);
    }
}

/* Parents come first, so that no child is born unseen. */
static void attach_to_descendants(struct probe_engine *engine)
{
    AUTO_FREE struct pid_list family = {0};
    proc_list_children(engine->options.pid, &family);
    for (size_t i = 0;; i++) {
        if (i == family.count)
            list_partly_probed(engine, &family);
        if (i == family.count)
            return;
        if (signals_end_requested()) {
            engine_warn_of_missing(engine,
                                   error_new("the run ended before all processes were probed"));
            return;
        }
        const pid_t pid = family.items[i];
        if (stand_in_is_own(pid))
            continue;
        struct error *const error = attach_to_descendant(engine, pid);
        const struct tracee *const traced = error ? tracer_thread_of(&engine->tracer, pid) : NULL;
        const struct probed_process *const now = traced ? engine_process_of(traced) : NULL;
        /* It may have ended meanwhile, or have got its probes with a new program. */
        const bool is_missing =
            error && proc_live_thread(pid) && !(now && now->counters && !now->is_partly_probed);
        if (is_missing)
            engine_warn_of_missing(engine, error);
        else
            error_destroy(error);
        const size_t known = family.count;
        proc_list_children(pid, &family);
        /* One that would not stop may wait for a vfork child, whose code is its own code too. */
        if (is_missing && traced && family.count > known) {
            engine_warn(engine, "The children of process %d are not probed either.", pid);
            family.count = known;
        }
    }
}

struct error *attach_and_install(struct probe_engine *engine)
{
    struct probed_process *const process = process_create();
    engine->has_first_program = true;
    struct error *const error = attach_to_root(engine, process);
    process_release(process);
    engine->started_ns = clock_now_ns();
    if (!error && !engine->options.no_children)
        attach_to_descendants(engine);
    return error;
}

static struct error *unpatch_with_breaks(struct held_process *held)
{
    bool is_break_due = false;
    vector_for_each (region, &held->process->regions) {
        if (!region->is_in_use)
            continue;
        if (is_break_due) {
            held_process_begin_break(held);
            TRY(held_process_end_break(held));
        }
        positions_unpatch(&held->injector, &held->positions, region);
        faults_leave_stubs(held);
        is_break_due = held_process_needs_break(region);
    }
    return NULL;
}

void remove_probes(struct probe_engine *engine, struct probed_process *process, pid_t pid)
{
    CLEANUP(held_process_deinit) struct held_process held = {process};
    struct error *const error =
        held_process_init(&engine->tracer, &held) ?: unpatch_with_breaks(&held);
    if (error && process->users > 1)
        engine_warn(engine, "The probes are still in process %d, where they do no harm: %s.", pid,
                    error->message);
    error_destroy(error ?: cancellation_see_threads_out(&engine->tracer, &held));
}
