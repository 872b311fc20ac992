/* The signal of pthread_cancel, for a thread that is in a stub.
 *
 * Its handler unwinds the stack, which it cannot do from there. Sending the signal again a moment
 * later is not enough by itself: some CPUs take nearly every interrupt at a probe's reading of the
 * clock, and a small loop may lie wholly in its stub. So the thread is first moved to the original
 * code, wherever it would do the same from there. */
#include "base/clock.h"
#include "probe/engine/state.h"
#include "probe/runtime/rewind.h"

enum {
    DELAYS_IN_A_LOOP = 16,
    MOST_DELAYS = 1000,
    MOST_DELAYS_IN_A_HOLD = 100,    /* for which the other threads wait */
    MOST_DELAYS_IN_A_HANDLER = 100, /* which may never return, or have left only a dead frame */
};

static const uint64_t SHORTEST_TURN_NS = 100 * NS_PER_US, LONGEST_TURN_NS = 20 * NS_PER_MS,
                      LONGEST_LAST_TURN_NS = 200 * NS_PER_MS;

/* The window that hops to `pc`, or 0. A slot lies in padding or among moved instructions, which
 * have no rules or the wrong ones. */
static uint64_t window_of_slot(const struct tracee *thread, uint64_t pc)
{
    vector_for_each (known, &engine_process_of(thread)->objects) {
        if (known->region == NO_REGION)
            continue;
        vector_for_each (window, &known->patch->windows)
            if (window->form == WINDOW_HOP && known->object.bias + window->slot == pc &&
                !faults_is_put_back(thread, known, window))
                return known->object.bias + window->start;
    }
    return 0;
}

static void leave_slot(const struct tracee *thread, struct saved_registers registers)
{
    const uint64_t window = window_of_slot(thread, stopped_pc(&registers));
    if (!window)
        return;
    thread_set_pc(&registers, window);
    saved_registers_write(thread->tid, &registers);
}

/* From the start of a stub to its window, which leads there again. */
static bool leave_start(const struct known_object *known, uint64_t stub_offset,
                        struct saved_registers *registers)
{
    vector_for_each (write, &known->patch->writes) {
        if (write->stub != stub_offset || write->step == STEP_SLOTS)
            continue;
        if (patch_window_with(known->patch, write->address)->form == WINDOW_CALL)
            thread_set_sp(registers, stopped_sp(registers) + STACK_WORD);
        thread_set_pc(registers, known->object.bias + write->address);
        return true;
    }
    return false;
}

/* The original's bytes may be overwritten, so a handler that returns there must be led back. That
 * takes a live tracer, and is therefore the last resort. */
static bool leave_moved_instruction(struct tracee *thread, const struct known_object *known,
                                    struct saved_registers *registers)
{
    const struct probed_thread *const probed = thread->data;
    const uint64_t pc = stopped_pc(registers);
    const uint64_t origin = process_origin_of(probed->process, known, pc);
    if (!origin || probed->cancellation_delays < DELAYS_IN_A_LOOP || !thread->stays_traced)
        return false;
    thread_set_pc(registers, known->object.bias + origin);
    faults_await_return(thread, (struct handled_fault){pc, stopped_pc(registers),
                                                       stopped_sp(registers), .is_patched = true});
    return true;
}

static bool leave_stubs(struct tracee *thread, const struct known_object *known,
                        struct saved_registers registers)
{
    const struct probed_thread *const probed = thread->data;
    const uint64_t stubs = region_stubs(&probed->process->regions.items[known->region]);
    const bool is_rewound =
        runtime_rewind_entry(thread->tid, stubs, known->patch->routines, &registers);
    if (!leave_start(known, stopped_pc(&registers) - stubs, &registers) &&
        (is_rewound || !leave_moved_instruction(thread, known, &registers)))
        return false;
    if (is_rewound && probed->has_block)
        counters_end_probe(probed->process->counters, probed->block);
    return saved_registers_write(thread->tid, &registers);
}

static bool is_in_stubs(const struct probed_process *process, uint64_t pc)
{
    vector_for_each (region, &process->regions)
        if (pc - region->address < region->size)
            return true;
    return false;
}

/* The unwinder would cross the frame of another signal, and stop in the probe that it came from. */
static bool is_in_handler_over_probe(struct tracee *thread, const struct proc_status *status)
{
    /* A handler blocks its own signal, while the frame of one that has returned may lie about. */
    if (!(status->blocked & status->caught))
        return false;
    CLEANUP(memory_layout_deinit) struct memory_layout layout = {0};
    AUTO_FREE struct position_list positions = {0};
    memory_layout_read(thread->tid, &layout);
    positions_collect(&layout, thread, &positions);
    vector_for_each (position, &positions)
        if (position->stored_at && (is_in_stubs(engine_process_of(thread), position->pc) ||
                                    window_of_slot(thread, position->pc)))
            return true;
    return false;
}

static bool leave_probes(struct tracee *thread, struct saved_registers registers)
{
    const struct probed_process *const process = engine_process_of(thread);
    const uint64_t pc = stopped_pc(&registers);
    if (!is_in_stubs(process, pc)) {
        leave_slot(thread, registers);
        return true;
    }
    const struct known_object *const known = process_object_with_stub(process, pc);
    return known && leave_stubs(thread, known, registers);
}

static bool may_delay(const struct tracer *tracer, const struct tracee *thread, unsigned most)
{
    const unsigned delays = ((const struct probed_thread *)thread->data)->cancellation_delays;
    return delays < most &&
           (delays < MOST_DELAYS_IN_A_HOLD || !tracer_is_holding(tracer, thread)) &&
           tracer_can_delay(thread);
}

enum signal_verdict cancellation_judge(struct probe_engine *engine, struct tracee *thread,
                                       struct saved_registers registers)
{
    struct probed_thread *const probed = thread->data;
    struct proc_status status;
    if (!proc_read_status(thread->tid, &status) || !(status.caught >> (CANCEL_SIGNAL - 1) & 1))
        return SIGNAL_DELIVER;
    probed->cancellation_delays++;
    const bool is_in_handler = is_in_handler_over_probe(thread, &status);
    if (is_in_handler && may_delay(&engine->tracer, thread, MOST_DELAYS_IN_A_HANDLER))
        return SIGNAL_DELAY;
    const bool has_left = leave_probes(thread, registers);
    if (!has_left && may_delay(&engine->tracer, thread, MOST_DELAYS))
        return SIGNAL_DELAY;
    if (is_in_handler || !has_left)
        engine_warn(engine, "A thread was cancelled inside a probe, so its destructors may not "
                            "have run. Leave out the function that it was spinning in.");
    probed->cancellation_delays = 0;
    return SIGNAL_DELIVER;
}

static bool has_thread_in_stubs(const struct tracer *tracer, const struct probed_process *process)
{
    struct saved_registers registers;
    map_for_each (entry, &tracer->core.threads) {
        const struct tracee *const thread = entry->pointer;
        if (engine_process_of(thread) == process && !thread->is_job_stopped &&
            saved_registers_read(thread->tid, &registers) &&
            is_in_stubs(process, stopped_pc(&registers)))
            return true;
    }
    return false;
}

/* A signal that was sent during the hold would otherwise arrive in the stub, with no tracer. Each
 * turn may lead a thread from its probe into a loop that it would never leave by itself. */
struct error *cancellation_see_threads_out(struct tracer *tracer, struct held_process *held)
{
    for (uint64_t turn_ns = SHORTEST_TURN_NS;
         turn_ns < LONGEST_LAST_TURN_NS && has_thread_in_stubs(tracer, held->process);
         turn_ns *= 2) {
        held_process_deinit(held);
        tracer_let_run(tracer, turn_ns);
        tracer_hold(tracer, held->process);
        TRY(held_process_init(tracer, held));
        faults_leave_stubs(held);
    }
    return NULL;
}

/* The handler runs with its own signal blocked. */
static bool has_thread_in_handler(const struct held_process *held)
{
    struct proc_status status;
    vector_for_each (position, &held->positions)
        if (position->stored_at && proc_read_status(position->thread->tid, &status) &&
            status.blocked >> (CANCEL_SIGNAL - 1) & 1)
            return true;
    return false;
}

/* Patching may lead a signal's frame into a stub, and the handler may have yet to unwind it. */
struct error *cancellation_hold_between(struct tracer *tracer, struct held_process *held)
{
    for (uint64_t turn_ns = SHORTEST_TURN_NS;; turn_ns *= 2) {
        tracer_hold(tracer, held->process);
        TRY(held_process_init(tracer, held));
        if (turn_ns >= LONGEST_TURN_NS || !has_thread_in_handler(held))
            return NULL;
        held_process_deinit(held);
        tracer_let_run(tracer, turn_ns);
    }
}
