/* What is needed to change the code of a process whose threads are all held. */
#include "base/clock.h"
#include "probe/engine/state.h"
#include "probe/runtime/runtime.h"

/* For a server to answer the requests that have queued up. */
static const uint64_t BREAK_NS = 2 * NS_PER_MS;
/* Filling or emptying a smaller region holds the process for less than a millisecond or two. */
enum { LARGE_REGION = 256 << 10 };

void held_process_deinit(struct held_process *held)
{
    if (held->injector.thread)
        injector_close(&held->injector);
    memory_layout_deinit(&held->layout);
    vector_deinit(&held->positions);
    held->injector.thread = NULL;
}

struct error *held_process_init(struct tracer *tracer, struct held_process *held)
{
    map_for_each (entry, &tracer->core.threads) {
        struct tracee *const thread = entry->pointer;
        if (engine_process_of(thread) != held->process)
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

bool held_process_needs_break(const struct region *region)
{
    return region->size >= LARGE_REGION;
}

void held_process_forgive(const struct held_process *held)
{
    const uint64_t ticks = runtime_ticks() - held->held_at;
    vector_for_each (position, &held->positions) {
        const struct probed_thread *const thread = position->thread->data;
        if (held->held_at && !position->stored_at && thread->has_block)
            counters_forgive(held->process->counters, thread->block, ticks);
    }
}

void held_process_begin_break(struct held_process *held)
{
    held_process_forgive(held);
    tracer_let_run(held->injector.tracer, BREAK_NS);
}

struct error *held_process_end_break(struct held_process *held)
{
    struct tracer *const tracer = held->injector.tracer;
    const uint64_t detour = held->injector.detour;
    held_process_deinit(held);
    struct error *const error = cancellation_hold_between(tracer, held);
    if (error)
        held_process_deinit(held);
    held->injector.detour = detour;
    held->held_at = runtime_ticks();
    return error;
}
