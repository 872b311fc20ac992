/* Letting go of all threads at the end of a run. */
#include "base/clock.h"
#include "target/ptrace/core/core.h"

static const uint64_t LONGEST_LINGER_NS = 250 * NS_PER_MS;
static const uint64_t PATIENCE_NS = 100 * NS_PER_MS;
static const uint64_t PATIENCE_WITH_HELD_NS = 10 * NS_PER_SECOND;
static const uint64_t NEGLIGIBLE_DELAY_NS = NS_PER_MS;

static bool is_main(const struct tracee *tracee)
{
    return tracee->tid == tracee->pid;
}

/* A wait goes round once more before it is let go. It thereby takes an event that came during the
 * hold, which would otherwise leave a note that is mistaken for the next wait's. */
static void resume_held(struct trace_core *core, bool of_main_threads, bool to_leave)
{
    AUTO_VECTOR(struct tracee *) held = {0};
    map_for_each (entry, &core->threads) {
        struct tracee *const tracee = entry->pointer;
        if (tracee->is_held && is_main(tracee) == of_main_threads)
            vector_push(&held, tracee);
    }
    vector_for_each (item, &held) {
        struct tracee *const tracee = *item;
        tracee->must_be_detached = true;
        tracee->is_leaving =
            to_leave && (tracee->guard.following != FOLLOWING_WAIT || tracee->is_job_stopped);
        trace_core_resume(core, tracee, 0);
    }
}

/* A thread that runs is left to the kernel, which does not disturb it, unless signals are about:
 * one might wake it just as its tracer ends. So might the first of all, if it is a main thread. */
static void ask_to_leave(struct trace_core *core, struct tracee *tracee)
{
    const struct call_guard *const guard = &tracee->guard;
    const bool needs_stop = tracee->must_be_detached || trace_core_is_wary(core);
    const bool lingers = trace_core_lingers(core, tracee);
    if (!needs_stop && !(lingers && is_main(tracee)) && guard->following == FOLLOWING_WAIT &&
        guard->is_inside_call && guard->entered_ns < guard->timer.began_ns + NEGLIGIBLE_DELAY_NS)
        return;
    tracee->is_leaving = true;
    const bool stops_anyway =
        lingers || (guard->following == FOLLOWING_WAIT && !guard->is_inside_call);
    if (needs_stop && (!stops_anyway || tracee->is_job_stopped))
        trace_core_interrupt(core, tracee);
}

/* Until when the leaving threads are worth waiting for; 0 if none is. */
static uint64_t awaited_until(const struct trace_core *core, uint64_t since_ns)
{
    uint64_t until_ns = 0;
    map_for_each (entry, &core->threads) {
        const struct tracee *const tracee = entry->pointer;
        const struct call_guard *const guard = &tracee->guard;
        if (!tracee->is_leaving)
            continue;
        if (tracee->must_be_detached)
            return since_ns + PATIENCE_WITH_HELD_NS;
        if (guard->following == FOLLOWING_WAIT &&
            (!guard->is_inside_call || trace_core_lingers(core, tracee)))
            until_ns = core->linger_until_ns + PATIENCE_NS;
        else if (tracee->is_interrupted || call_guard_is_midway(guard))
            until_ns = MAX(until_ns, since_ns + PATIENCE_NS);
    }
    return until_ns;
}

static void let_go(struct trace_core *core, bool of_main_threads)
{
    const uint64_t since_ns = clock_now_ns();
    core->linger_until_ns = since_ns + LONGEST_LINGER_NS;
    resume_held(core, of_main_threads, true);
    map_for_each (entry, &core->threads)
        if (!of_main_threads || is_main(entry->pointer))
            ask_to_leave(core, entry->pointer);
    if (awaited_until(core, since_ns))
        resume_held(core, false, false);
    for (trace_core_collect(core); clock_now_ns() < awaited_until(core, since_ns);
         trace_core_collect(core)) {
        const uint64_t now_ns = clock_now_ns();
        trace_core_sleep(MIN(trace_core_expire(core, now_ns), now_ns + NS_PER_MS));
    }
}

void trace_core_deinit(struct trace_core *core)
{
    let_go(core, true);
    let_go(core, false);
    map_for_each (entry, &core->threads) {
        struct tracee *const tracee = entry->pointer;
        if (tracee->guard.is_inside_call)
            call_guard_hand_over(&tracee->guard, tracee->tid);
        free(tracee);
    }
    map_deinit(&core->threads);
}
