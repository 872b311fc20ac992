/* What is needed to change the code of a process whose threads are all held. */
#include "probe/engine/state.h"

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
