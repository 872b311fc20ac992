#include "events/threads/corrections.h"

#include "events/threads/inspect.h"
#include "events/threads/unsampled.h"

enum { UNPAID_SLACKS = 3 };

static const double MUCH_KERNEL_PART = 0.1;
static const uint64_t LONGEST_LAG_NS = 10 * NS_PER_MS;

/* The least change that a reading demands, when the truth may lie a little below or above it. */
static int64_t least_change(int64_t change_ns, uint64_t below_ns, uint64_t above_ns)
{
    return MIN(MAX(0, change_ns - (int64_t)below_ns), change_ns + (int64_t)above_ns);
}

/* The time that the records miss was spent switching. All functions share it, as they do in perf,
 * except for the half that a timer finds in the kernel if it may look there. */
static void add_missed_time(struct watch *watch, enum account_id from, int64_t missed_ns)
{
    const struct switched_state *const state = &watch->switched;
    const double part = MIN((double)state->in_kernel_ns / (double)MAX(state->on_cpu_ns, 1), 1);
    const double in_kernel = part > MUCH_KERNEL_PART ? (1 + part) / 2 : part;
    const int64_t in_kernel_ns = (int64_t)((double)missed_ns * in_kernel);
    ledger_move(&watch->ledger, from, ACCOUNT_KERNEL, in_kernel_ns);
    ledger_move(&watch->ledger, from, ACCOUNT_RUNNING, missed_ns - in_kernel_ns);
}

/* Samples that fell in stolen time have moved it on, if their stacks were too deep. */
static void recall_from_deep(struct ledger *ledger, int64_t stolen_ns)
{
    const int64_t in_code_ns = MAX(ledger->accounts[ACCOUNT_DEEP].owed_ns, 0);
    const int64_t deep_ns = in_code_ns + MAX(ledger->accounts[ACCOUNT_DEEP_CALL].owed_ns, 0);
    const int64_t short_ns =
        MIN(MIN(stolen_ns, -ledger->accounts[ACCOUNT_RUNNING].owed_ns), deep_ns);
    if (short_ns <= 0)
        return;
    const int64_t from_code_ns = (int64_t)((double)short_ns * (double)in_code_ns / (double)deep_ns);
    ledger_move(ledger, ACCOUNT_DEEP, ACCOUNT_RUNNING, from_code_ns);
    ledger_move(ledger, ACCOUNT_DEEP_CALL, ACCOUNT_RUNNING, short_ns - from_code_ns);
}

/* A hypervisor that takes the CPU for more than a period costs samples, which passed for the
 * kernel. */
static void remove_stolen_time(struct listener *listener, struct watch *watch, enum account_id to,
                               int64_t stolen_ns)
{
    const int64_t in_kernel_ns = unsampled_take_back(listener, watch, stolen_ns);
    ledger_move(&watch->ledger, ACCOUNT_KERNEL, to, in_kernel_ns);
    ledger_move(&watch->ledger, ACCOUNT_RUNNING, to, stolen_ns - in_kernel_ns);
    recall_from_deep(&watch->ledger, stolen_ns - in_kernel_ns);
}

static void correct(struct listener *listener, struct watch *watch, int64_t excess_ns,
                    int64_t delay_ns)
{
    struct switched_state *const state = &watch->switched;
    const enum account_id from = state->wakes ? ACCOUNT_BLOCKED : ACCOUNT_RUNNABLE;
    if (excess_ns >= 0)
        add_missed_time(watch, from, excess_ns);
    else
        remove_stolen_time(listener, watch,
                           ledger_has_stack(&watch->ledger, ACCOUNT_BLOCKED) ? from
                                                                             : ACCOUNT_RUNNABLE,
                           -excess_ns);
    if (state->wakes)
        ledger_move(&watch->ledger, from, ACCOUNT_WOKEN, delay_ns);
    listener->sampler->cpu_of_threads_ns += (uint64_t)excess_ns;
    /* Samples that count at face value leave over the time that the switches took. Siblings
     * pass their timers around, so a thread may also have had too many. */
    const uint64_t slack_ns = (uint64_t)(UNPAID_SLACKS * unsampled_slack(listener, watch));
    if (listener->sampler->options->counts_at_once)
        ledger_move(
            &watch->ledger, ACCOUNT_RUNNING, ACCOUNT_KERNEL,
            least_change(watch->ledger.accounts[ACCOUNT_RUNNING].owed_ns, slack_ns, slack_ns));
    if (state->wakes) {
        state->mean_excess_ns = excess_ns / (int64_t)state->wakes;
        state->mean_delay_ns = delay_ns / (int64_t)state->wakes;
    }
    state->excess_ns += excess_ns;
    state->delay_ns += delay_ns;
    state->wakes = 0;
    state->corrected_ns = state->on_cpu_ns;
    unsampled_note_correction(watch);
}

bool corrections_apply(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    struct switched_state *const state = &watch->switched;
    struct proc_schedule now;
    if (!listener->sampler->has_schedules || !inspect_schedule(listener->sampler, watch, &now))
        return false;
    const int64_t unseen_runs = (int64_t)(now.runs - state->base.runs - state->runs);
    const bool has_held_still = state->phase != PHASE_ON_CPU && unseen_runs <= state->unseen_runs;
    const uint64_t late_ns = has_held_still ? 0 : time_between(time_ns, clock_now_ns());
    state->unseen_runs = state->has_base ? MIN(unseen_runs, state->unseen_runs + 1) : unseen_runs;
    const int64_t excess_ns =
        (int64_t)(now.running_ns - state->base.running_ns - state->on_cpu_ns) - state->excess_ns;
    const int64_t delay_ns =
        (int64_t)(now.waiting_ns - state->base.waiting_ns - state->preempted_ns) - state->delay_ns;
    /* After an exec the id may belong to another thread, with other counts. */
    const int64_t most_ns =
        (int64_t)(time_between(watch->born_ns, time_ns) + late_ns + NS_PER_SECOND);
    if (!state->has_base || llabs(excess_ns) > most_ns || llabs(delay_ns) > most_ns) {
        state->base.running_ns += (uint64_t)excess_ns;
        state->base.waiting_ns += (uint64_t)delay_ns;
        state->has_base = true;
        return false;
    }
    /* The running time lags during a run, and the thread has gone on since `time_ns`. */
    const bool is_running = state->phase == PHASE_ON_CPU;
    const uint64_t lag_ns =
        is_running ? MIN(time_between(state->run_ns, time_ns), LONGEST_LAG_NS) : 0;
    const uint64_t queued_ns =
        state->phase == PHASE_PREEMPTED ? time_between(state->since_ns, time_ns) : 0;
    correct(listener, watch, least_change(excess_ns, late_ns, lag_ns),
            least_change(delay_ns, late_ns + queued_ns, 0));
    return true;
}

/* Since the last correction. A thread that has not slept can only have lost stolen time. */
static int64_t likely_excess(const struct switched_state *state)
{
    if (state->wakes || state->excess_ns >= 0 || !state->corrected_ns)
        return state->mean_excess_ns * (int64_t)state->wakes;
    const uint64_t since_ns = MIN(state->on_cpu_ns - state->corrected_ns, state->corrected_ns);
    return (int64_t)((double)state->excess_ns * (double)since_ns / (double)state->corrected_ns);
}

void corrections_close(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    const struct switched_state *const state = &watch->switched;
    /* A thread that has gone has taken its counts with it, and its id may show another's. Only a
     * main thread or a traced one stays until it is collected. */
    const bool may_stay = watch->thread->tid == watch->thread->process->pid
                              ? !may_change_hands(watch)
                              : watch->stop.asked_ns != 0;
    if ((!may_stay && time_ns < listener->sampler->end_ns) ||
        !corrections_apply(listener, watch, time_ns))
        correct(listener, watch, likely_excess(state),
                state->mean_delay_ns * (int64_t)state->wakes);
}
