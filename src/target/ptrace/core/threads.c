/* The records of the traced threads. */
#include "target/ptrace/core/core.h"

#include <sys/ptrace.h>

struct tracee *trace_core_find(const struct trace_core *core, pid_t tid)
{
    return map_pointer(&core->threads, (uint32_t)tid);
}

struct tracee *trace_core_add(struct trace_core *core, pid_t pid, pid_t tid)
{
    struct map_entry *const entry = map_insert(&core->threads, (uint32_t)tid);
    if (!entry->pointer)
        entry->pointer = memory_zeroed(1, MAX(core->policy.tracee_size, sizeof(struct tracee)));
    struct tracee *const tracee = entry->pointer;
    tracee->tid = tid;
    tracee->pid = pid;
    return tracee;
}

void trace_core_forget(struct trace_core *core, struct tracee *tracee)
{
    if (!tracee)
        return;
    if (core->policy.ending)
        core->policy.ending(core->policy.context, tracee);
    trace_core_take_interrupt(core, tracee);
    map_remove(&core->threads, (uint32_t)tracee->tid);
    free(tracee);
}

void trace_core_note_interrupt(struct trace_core *core, struct tracee *tracee)
{
    core->interrupted += !tracee->is_interrupted;
    tracee->is_interrupted = true;
}

bool trace_core_interrupt(struct trace_core *core, struct tracee *tracee)
{
    if (ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) != 0)
        return false;
    trace_core_note_interrupt(core, tracee);
    return true;
}

bool trace_core_take_interrupt(struct trace_core *core, struct tracee *tracee)
{
    const bool was_interrupted = tracee->is_interrupted;
    core->interrupted -= was_interrupted;
    tracee->is_interrupted = false;
    return was_interrupted;
}
