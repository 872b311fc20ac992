/* Putting probes into a process that runs, and taking them out of one. All planning comes first,
 * so that the threads are held only for the writing. */
#include "base/clock.h"
#include "probe/engine/refusal.h"
#include "probe/engine/state.h"

/* The pauses between attempts grow, so these come to about ten seconds and one. */
enum { HOLD_ATTEMPTS = 320, ATTEMPTS_FOR_SIGNAL_FRAMES = 100, PAUSE_STEP_NS = 200000 };

/* A process whose threads are all held. */
struct held_process {
    struct probed_process *process;
    struct injector injector;
    struct memory_layout layout;
    struct position_list positions;
};

static void held_deinit(struct held_process *held)
{
    if (held->injector.thread)
        injector_close(&held->injector);
    memory_layout_deinit(&held->layout);
    vector_deinit(&held->positions);
    held->injector.thread = NULL;
}

static struct probed_process *process_of(const struct tracee *thread)
{
    return thread->data ? ((const struct probed_thread *)thread->data)->process : NULL;
}

static struct error *held_init(struct tracer *tracer, struct held_process *held)
{
    map_for_each (entry, &tracer->core.threads) {
        struct tracee *const thread = entry->pointer;
        if (process_of(thread) != held->process)
            continue;
        if (!thread->is_held)
            return error_new("thread %d does not stop; it may be stuck in the kernel", thread->tid);
        if (!held->injector.thread) {
            TRY(injector_open(tracer, thread, &held->injector));
            memory_layout_read(thread->tid, &held->layout);
        }
        positions_collect(&held->layout, thread, &held->positions);
    }
    return held->injector.thread ? NULL : error_new("it has ended");
}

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

static struct error *hold_outside_stubs(struct tracer *tracer, struct held_process *held)
{
    for (unsigned attempt = 1; attempt < HOLD_ATTEMPTS; attempt++) {
        tracer_hold_all(tracer);
        TRY(held_init(tracer, held));
        held->process->regions.count = 0;
        regions_find(&held->injector, &held->layout, &held->process->regions);
        unpatch(held);
        if (!is_in_old_stubs(held, attempt < ATTEMPTS_FOR_SIGNAL_FRAMES))
            return NULL;
        held_deinit(held);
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

static void give_blocks(struct probe_engine *engine, const struct held_process *held)
{
    vector_for_each (position, &held->positions) {
        struct saved_registers registers;
        if (position->stored_at || !saved_registers_read(position->thread->tid, &registers))
            continue;
        const struct address_span *const stack =
            memory_layout_find(&held->layout, stopped_sp(&registers));
        ((struct probed_thread *)position->thread->data)->stack_top = stack ? stack->end : 0;
        engine_give_block(engine, position->thread);
    }
}

static struct error *install_held(struct probe_engine *engine, struct held_process *held)
{
    TRY(hold_outside_stubs(&engine->tracer, held));
    TRY(check_threads(engine, held));
    struct process_work work = {0};
    struct error *error =
        process_survey(engine, held->process, held->injector.thread->tid, MOMENT_ATTACH, &work)
            ?: process_share_counters(engine, held->process, &held->injector, &held->layout);
    if (!error) {
        give_blocks(engine, held);
        error = process_install(engine, held->process, &held->injector, &held->layout,
                                &held->positions, &work);
    }
    vector_deinit(&work.objects);
    return error;
}

static struct error *plan_ahead(struct probe_engine *engine, struct probed_process *process)
{
    const pid_t tid = proc_live_thread(engine->options.pid);
    struct process_work work = {0};
    struct error *const error = (engine->options.trusts_seccomp ? NULL : refuse_sandbox(tid))
                                    ?: process_survey(engine, process, tid, MOMENT_ATTACH, &work);
    vector_deinit(&work.objects);
    TRY(engine_blame(error, engine->options.pid));
    return engine->client.approve(engine->client.context, &work.executable, true);
}

static struct error *attach_to(struct probe_engine *engine, struct probed_process *process)
{
    TRY(plan_ahead(engine, process));
    TRY(tracer_attach(&engine->tracer, engine->options.pid));
    map_for_each (entry, &engine->tracer.core.threads) {
        struct probed_thread *const thread = memory_zeroed(1, sizeof *thread);
        thread->process = process;
        process->users++;
        ((struct tracee *)entry->pointer)->data = thread;
    }
    CLEANUP(held_deinit) struct held_process held = {process};
    TRY(engine_blame(install_held(engine, &held), engine->options.pid));
    tracer_resume_all(&engine->tracer);
    return NULL;
}

struct error *attach_and_install(struct probe_engine *engine)
{
    struct probed_process *const process = process_create();
    engine->has_first_program = true;
    struct error *const error = attach_to(engine, process);
    process_release(process);
    return error;
}

void remove_all_probes(struct probe_engine *engine)
{
    struct map done = {0};
    map_for_each (entry, &engine->tracer.core.threads) {
        const struct tracee *const thread = entry->pointer;
        CLEANUP(held_deinit) struct held_process held = {process_of(thread)};
        if (!held.process || !held.process->counters ||
            map_insert(&done, (uintptr_t)held.process)->value++)
            continue;
        struct error *const error = held_init(&engine->tracer, &held);
        if (error)
            engine_warn(engine, "The probes are still in process %d, where they do no harm: %s.",
                        thread->pid, error->message);
        else
            unpatch(&held);
        error_destroy(error);
    }
    map_deinit(&done);
}
