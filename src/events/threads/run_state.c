#include "events/threads/run_state.h"

#include "base/hash.h"
#include "target/ptrace/privileged_exec.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { INSTALMENTS = 8 };

static const uint64_t DEAREST_USUAL_SWEEP_NS = NS_PER_MS;
static const uint64_t EAGER_NS = 10 * NS_PER_MS;

/* Each tick falls at a random moment of its interval, so that none keeps in step with the target's
 * own timers, and the runs of a short command add up to a fair picture. */
static uint64_t time_of_tick(const struct sampler *sampler, uint64_t tick)
{
    const uint64_t interval_ns = sampler->options->interval_ns;
    const bool is_at_attach = !tick && !launch_is_followed(sampler->launch);
    return sampler->start_ns + tick * interval_ns +
           (is_at_attach ? 0 : hash_combine(sampler->start_ns, tick) % interval_ns);
}

static uint64_t ticks_until(const struct sampler *sampler, uint64_t time_ns)
{
    const uint64_t tick = time_between(sampler->start_ns, time_ns) / sampler->options->interval_ns;
    return tick + (time_of_tick(sampler, tick) <= time_ns);
}

static uint64_t pay_for_sweep(struct sampler *sampler, uint64_t now_ns, uint64_t spent_ns,
                              double share_of_core)
{
    if (now_ns < sampler->eager_until_ns &&
        budget_spend(&sampler->budget, now_ns, 0, share_of_core) &&
        !budget_spend(&sampler->reserve, now_ns, spent_ns, BUDGET_IN_RESERVE))
        return 0;
    /* Looks differ in cost. Paid at once, that would tie the next ones to a program's rhythm. */
    const uint64_t owed_ns = sampler->unpaid_ns + spent_ns;
    sampler->unpaid_ns += MIN(spent_ns, DEAREST_USUAL_SWEEP_NS);
    sampler->unpaid_ns -= sampler->unpaid_ns / INSTALMENTS;
    return budget_spend(&sampler->budget, now_ns, owed_ns - sampler->unpaid_ns, share_of_core);
}

/* A script's stops are so dear that a brief thread could live and end within one pause. */
static void hurry_for_new_thread(struct sampler *sampler)
{
    const uint64_t now_ns = clock_now_ns();
    if (budget_spend(&sampler->reserve, now_ns, 0, BUDGET_IN_RESERVE))
        return;
    sampler->eager_until_ns = now_ns + EAGER_NS;
    sampler->no_sweep_until_ns = 0;
}

uint64_t sampler_take_sweep(struct sampler *sampler, uint64_t now_ns, double share_of_core)
{
    const uint64_t ticks = ticks_until(sampler, now_ns);
    if (ticks <= sampler->next_tick || now_ns < sampler->no_sweep_until_ns)
        return 0;
    const uint64_t own_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t spent_ns =
        time_between(sampler->own_cpu_ns + sampler->unbudgeted_ns, own_cpu_ns);
    sampler->no_sweep_until_ns = pay_for_sweep(sampler, now_ns, spent_ns, share_of_core);
    sampler->own_cpu_ns = own_cpu_ns;
    sampler->unbudgeted_ns = 0;

    const uint64_t gap_ns = (ticks - sampler->next_tick) * sampler->options->interval_ns;
    sampler->next_tick = ticks;
    sampler->sweeps++;
    const uint64_t deferred_ns = MIN(sampler->deferred_ns, gap_ns / 2);
    sampler->deferred_ns = 0;
    return gap_ns - deferred_ns;
}

uint64_t sampler_gap_of(const struct sampler *sampler, const struct watch *watch, uint64_t gap_ns)
{
    const uint64_t end_ns = watch->stop.long_hold_end_ns;
    if (!end_ns)
        return gap_ns;
    const uint64_t ticks = time_between(ticks_until(sampler, end_ns), sampler->next_tick);
    return MIN(gap_ns, ticks * sampler->options->interval_ns);
}

bool sampler_defer_sweep(struct sampler *sampler)
{
    const bool has_held = sampler->has_released;
    sampler->has_released = false;
    if (!has_held || sampler->backend->has_timer || sampler->active.count != 1 ||
        !sampler_is_short_of_budget(sampler))
        return false;
    const uint64_t awake_ns = MIN(clock_now_ns() - sampler->woke_ns, sampler->options->interval_ns);
    sampler->no_sweep_until_ns += awake_ns;
    sampler->deferred_ns += awake_ns;
    return true;
}

uint64_t sampler_next_sweep(const struct sampler *sampler, uint64_t ticks)
{
    return time_of_tick(sampler, MAX(sampler->next_tick + ticks - 1,
                                     ticks_until(sampler, sampler->no_sweep_until_ns)));
}

void sampler_sight(struct watch *watch, enum account_id id, struct sighting sighting)
{
    watch->is_unsettled = true;
    ledger_sight(&watch->ledger, id, sighting);
}

void sampler_name_wait(struct sampler *sampler, struct watch *watch, struct activity *wait,
                       const struct wait_call *call, uint64_t ended_ns)
{
    const struct sample_sink *const sink = sampler->sink;
    if (!sink->name_wait || sampler->options->cpu_only || call->number < 0)
        return;
    wait->object = sink->name_wait(sink->context, watch->thread, wait->token, call, ended_ns);
    if (call->number == SYS_futex)
        sampler_await(sampler, watch, wait);
}

void sampler_await(struct sampler *sampler, struct watch *watch, const struct activity *wait)
{
    if (!wait->object)
        return;
    watch->holding.awaited = wait->object;
    if (!watch->holding.is_listed)
        vector_push(&sampler->holders.waiters, watch->thread->tid);
    watch->holding.is_listed = true;
}

void sampler_set_active(struct sampler *sampler, struct watch *watch, bool is_active)
{
    if (is_active && !watch->active_index) {
        vector_push(&sampler->active, watch);
        watch->active_index = sampler->active.count;
    } else if (!is_active && watch->active_index) {
        struct watch *const last = sampler->active.items[--sampler->active.count];
        sampler->active.items[watch->active_index - 1] = last;
        last->active_index = watch->active_index;
        watch->active_index = 0;
    }
}

void sampler_adopt_all(struct sampler *sampler)
{
    /* Orphans are no longer descendants, but stay known. */
    AUTO_FREE struct pid_list pids = {0};
    vector_push(&pids, sampler->pid);
    map_for_each (entry, &sampler->tree->processes)
        if (entry->key != (uint64_t)sampler->pid)
            vector_push(&pids, (pid_t)entry->key);
    const size_t known = pids.count;
    for (size_t i = 0; i < pids.count; i++) {
        const pid_t pid = pids.items[i];
        const bool is_repeat = i >= known && process_tree_process(sampler->tree, pid);
        if (pid != getpid() && !is_repeat && process_tree_adopt(sampler->tree, pid))
            proc_list_children(pid, &pids);
    }
}

void sampler_note_limit(struct sampler *sampler, const char *consequence, struct error *error)
{
    if (!*sampler->result->limit && error->errnum != ESRCH)
        snprintf(sampler->result->limit, sizeof sampler->result->limit, "%s: %s.%s%s", consequence,
                 error->message, error->remedy ? " " : "", error->remedy ?: "");
    error_destroy(error);
}

void sampler_forget_program(struct watch *watch, uint64_t time_ns)
{
    ledger_forget_program(&watch->ledger, time_ns);
    watch->stop.last = watch->stop.wait = (struct activity){0};
    watch->stop.is_refused = false;
    watch->stop.unanswered.since_ns = 0;
    watch->thread->process->leak_check = LEAK_CHECK_NOT_SEEN;
}

void sampler_begin_thread(struct sampler *sampler, struct watch *watch, bool is_new)
{
    watch->born_ns = sampler->time_ns;
    sampler->tree_time.has_children |= watch->thread->process->pid != sampler->pid;
    ledger_init(&watch->ledger, &sampler->keeper, watch->thread, watch->born_ns);
    if (is_new && sampler->keeper.has_heap_stacks &&
        watch->thread->tid != watch->thread->process->pid)
        hurry_for_new_thread(sampler);
    sampler->backend->thread_beginning(sampler, watch, is_new);
}

struct error *sampler_begin(struct sampler *sampler)
{
    const struct source_options *const options = sampler->options;
    tree_time_begin(&sampler->tree_time, sampler->pid, sampler->launch,
                    sampler->options->no_children);
    sampler->start_ns = sampler->time_ns = clock_now_ns();
    sampler->end_ns = options->duration_ns ? sampler->start_ns + options->duration_ns : UINT64_MAX;
    if (sampler->sink->run_beginning)
        sampler->sink->run_beginning(sampler->sink->context, sampler->start_ns);
    map_for_each (entry, &sampler->tree->threads)
        sampler_begin_thread(sampler, ((struct thread *)entry->pointer)->source_data, false);
    if (!launch_is_followed(sampler->launch))
        return NULL;
    if (program_is_privileged(sampler->launch->path))
        sampler_note_limit(
            sampler, "The command cannot be sampled",
            error_remedy(error_new("it is set-uid, or gains other privileges"), "Run with sudo."));
    /* A signal to intercept may come at once, so the tracing thread releases the command. */
    if (options->intercepted_signal)
        return NULL;
    launch_release(sampler->launch);
    return launch_confirm(sampler->launch);
}
