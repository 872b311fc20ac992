#include "events/threads/switch_time.h"

#include "events/threads/corrections.h"
#include "events/threads/inspect.h"
#include "events/threads/stops.h"
#include "events/threads/unsampled.h"
#include "events/threads/waits.h"
#include "target/thread_code.h"

#include <sys/syscall.h>

enum {
    BRIEF_TICKS = 32, /* a shorter wait may fall between two sweeps */
    FADING_PART = 100,
    MOST_LOOKED_FOR_TICKS = 4,
    REMEMBERED_PERIODS = 512,
};

static const uint64_t LONGEST_UNSEEN_NS = NS_PER_SECOND;

static void run_until(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    struct switched_state *const state = &watch->switched;
    const uint64_t ran_ns = time_between(state->since_ns, time_ns);
    const uint64_t timed_ns = listener->timer_weight ? ran_ns : 0;
    const uint64_t excused_ns = MIN(timed_ns, state->excused_ns);
    ledger_charge(&watch->ledger, ACCOUNT_RUNNING, (int64_t)ran_ns);
    unsampled_add(listener, watch, (int64_t)(timed_ns - excused_ns));
    state->excused_ns -= excused_ns;
    state->on_cpu_ns += ran_ns;
    listener->on_cpu_ns += ran_ns;
    listener->timed_ns += was_blind(listener, time_ns) ? 0 : timed_ns;
    listener->unweighed_ns += (int64_t)ran_ns - weighed(listener, (int64_t)timed_ns);
    listener->sampler->cpu_of_threads_ns += ran_ns;
    state->since_ns += ran_ns;
    watch->is_unsettled = true;
}

/* A switch sample does not tell the system call. A look at some wait with that stack has to. */
static void name_wait(struct listener *listener, struct watch *watch, uint64_t ended_ns)
{
    struct switched_state *const state = &watch->switched;
    struct activity *const wait = &state->seen.activity;
    const struct map_entry *const call =
        state->is_seen && state->is_unnamed ? map_find(&listener->calls, wait->token) : NULL;
    if (!call)
        return;
    state->is_unnamed = false;
    wait->syscall = state->call.number = (int64_t)call->value - 1;
    wait->futex = wait->syscall == SYS_futex ? state->call.arguments[0] : 0;
    sampler_name_wait(listener->sampler, watch, wait, &state->call, ended_ns);
}

/* A sleep on the records ends with a wait for a CPU, at the same place. */
static void sight_sleep(struct listener *listener, struct watch *watch, uint64_t length_ns)
{
    const struct switched_state *const state = &watch->switched;
    name_wait(listener, watch, state->since_ns + length_ns);
    struct sighting sleep = state->seen;
    const uint64_t delay_ns =
        MIN((uint64_t)MAX(state->mean_delay_ns, 1), length_ns - length_ns / 4);
    sleep.time_ns = state->since_ns;
    sleep.known_ns = MAX(length_ns - delay_ns, 1);
    sleep.weight_ns = time_between(sleep.known_ns, state->seen.weight_ns);
    sampler_sight(watch, ACCOUNT_BLOCKED, sleep);
    const double like_it = 1 + (double)sleep.weight_ns / (double)sleep.known_ns;
    sampler_sight(watch, ACCOUNT_WOKEN,
                  (struct sighting){activity_in_state(sleep.activity, THREAD_RUNNABLE),
                                    sleep.time_ns + sleep.known_ns, 0,
                                    (uint64_t)((double)delay_ns * like_it),
                                    .is_estimate = sleep.is_estimate});
}

static bool was_displaced(const struct watch *watch, uint64_t woke_ns)
{
    const struct switched_state *const state = &watch->switched;
    return state->phase == PHASE_PREEMPTED && state->since_ns + WAKING_NS >= woke_ns &&
           state->since_ns <= woke_ns + WAKING_NS;
}

/* A holder's stop explains no time. */
static bool awaits_sighting(const struct watch *watch)
{
    return watch->stop.is_pending && watch->stop.reason != STOP_HOLDING;
}

static void wait_until(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    struct switched_state *const state = &watch->switched;
    const uint64_t length_ns = time_between(state->since_ns, time_ns);
    const bool is_asleep = state->phase == PHASE_ASLEEP;
    const enum account_id id = is_asleep ? ACCOUNT_BLOCKED : ACCOUNT_RUNNABLE;
    const enum thread_state in_state = is_asleep ? THREAD_BLOCKED : THREAD_RUNNABLE;
    ledger_charge(&watch->ledger, id, (int64_t)length_ns);
    state->preempted_ns += is_asleep ? 0 : length_ns;
    state->wakes += is_asleep;
    const bool needed_look = !state->is_seen || state->seen.weight_ns;
    if (needed_look && length_ns < BRIEF_TICKS * interval_of(listener) &&
        !was_displaced(watch, listener->swept_ns))
        listener->looked_for_ns += length_ns;

    if (awaits_sighting(watch))
        watch->stop.known_ns = MAX(watch->stop.known_ns, length_ns); /* the stop will say where */
    else if (state->is_seen && is_asleep)
        sight_sleep(listener, watch, length_ns);
    else if (state->is_seen || length_ns > LONGEST_UNSEEN_NS || was_blind(listener, time_ns))
        sampler_sight(
            watch, id,
            (struct sighting){activity_in_state(state->is_seen ? state->seen.activity
                                                               : (struct activity){.syscall = -1},
                                                in_state),
                              state->since_ns, length_ns});
    state->since_ns += length_ns;
    state->is_seen = state->is_unnamed = false;
    watch->is_unsettled = true;
}

static void enter(struct listener *listener, struct watch *watch, enum phase phase,
                  uint64_t time_ns)
{
    struct switched_state *const state = &watch->switched;
    if (state->phase == PHASE_ON_CPU)
        run_until(listener, watch, time_ns);
    else
        wait_until(listener, watch, time_ns);
    if (phase == PHASE_ON_CPU && state->phase != PHASE_ON_CPU) {
        state->run_ns = state->since_ns;
        state->runs++;
        state->run_follows_preemption = state->phase == PHASE_PREEMPTED;
    }
    state->phase = phase;
    state->was_examined = false;
    sampler_set_active(listener->sampler, watch, true);
}

/* A timer starts with a whole period, and half of one is left when the thread ends. */
static void note_cpu(const struct listener *listener, struct watch *watch, size_t cpu)
{
    const uint64_t bit = UINT64_C(1) << cpu % 64;
    watch->switched.excused_ns += watch->switched.cpus & bit ? 0 : listener->period_ns / 2;
    watch->switched.cpus |= bit;
}

void switched_begin(struct listener *listener, struct watch *watch, bool is_from_record)
{
    struct sampler *const sampler = listener->sampler;
    struct switched_state *const state = &watch->switched;
    watch->unseen_start_ns = is_from_record ? listener->period_ns : 0;
    state->phase = PHASE_PREEMPTED;
    state->since_ns = state->run_ns = watch->born_ns;
    /* A script's new thread will need stops too, and may be gone before its first sample is read.
     */
    if (watch->thread->process->instance == listener->in_heap_instance)
        state->too_deep_ns = listener->in_heap_ns;
    state->has_base = is_from_record && !may_change_hands(watch); /* all zeroes */
    if (!is_from_record) {
        state->has_base = inspect_schedule(sampler, watch, &state->base);
        state->phase = inspect_state(sampler, watch, &(struct proc_syscall){0}) == FOUND_ASLEEP
                           ? PHASE_ASLEEP
                           : PHASE_ON_CPU;
    }
    sampler_set_active(sampler, watch, true);
}

void switched_change(struct listener *listener, struct watch *watch, enum phase phase, size_t cpu,
                     uint64_t time_ns)
{
    struct switched_state *const state = &watch->switched;
    const bool was_on_cpu = state->phase == PHASE_ON_CPU;
    /* At an attach, a thread that waits for a CPU cannot be told from one that has one. */
    if (was_on_cpu && phase == PHASE_ON_CPU && !state->cpus)
        state->phase = PHASE_PREEMPTED;
    else if (!was_on_cpu && phase != PHASE_ON_CPU)
        return; /* a repeat, from a thread that has the events twice */
    note_cpu(listener, watch, cpu);
    enter(listener, watch, phase, time_ns);
    if (phase != PHASE_ON_CPU)
        unsampled_explain(listener, watch);
}

static struct capture capture(const struct listener *listener, const struct snapshot *snapshot)
{
    const struct sample_sink *const sink = listener->sampler->sink;
    return sink->capture(sink->context, snapshot);
}

/* Faults stay with user code, since the timer and the stops disagree on where one begins. */
static enum account_id deep_account(bool is_in_call)
{
    return is_in_call ? ACCOUNT_DEEP_CALL : ACCOUNT_DEEP;
}

void switched_sample(struct listener *listener, struct watch *watch, size_t cpu,
                     const struct snapshot *snapshot)
{
    struct switched_state *const state = &watch->switched;
    const uint64_t period_ns = listener->period_ns;
    listener->sampled_ns += period_ns;
    note_cpu(listener, watch, cpu);
    enter(listener, watch, PHASE_ON_CPU, snapshot->time_ns);
    /* Far more samples than time: it has the events twice. */
    if (-state->unsampled_ns >
        unsampled_slack(listener, watch) + (int64_t)(state->on_cpu_ns / 4 + 8 * period_ns))
        return;
    unsampled_add(listener, watch, listener->timer_weight ? -(int64_t)period_ns : 0);
    unsampled_explain(listener, watch);

    const uint64_t weight_ns = (uint64_t)weighed(listener, (int64_t)period_ns);
    const struct capture result = capture(listener, snapshot);
    const bool is_too_deep = result.needs_stop && unsampled_may_stop(listener, watch);
    const struct activity activity = {result.token,
                                      snapshot->in_kernel ? THREAD_IN_KERNEL : THREAD_RUNNING, -1};
    const bool is_in_call =
        snapshot->in_kernel && is_too_deep &&
        registers_are_of_call(&snapshot->registers, thread_code_read, watch->thread);
    const enum account_id id = is_too_deep ? deep_account(is_in_call) : ACCOUNT_RUNNING;
    if (is_too_deep && result.is_in_heap) {
        listener->in_heap_ns = snapshot->time_ns;
        listener->in_heap_instance = watch->thread->process->instance;
    }
    if (is_too_deep) {
        state->too_deep_ns = snapshot->time_ns;
        /* A stop would put it down to the kernel that perf may not show. */
        const bool is_hidden =
            !listener->sees_kernel && registers_are_of_fault(&snapshot->registers);
        ledger_move(&watch->ledger, ACCOUNT_RUNNING, is_hidden ? ACCOUNT_KERNEL : id,
                    (int64_t)weight_ns);
        if (is_hidden)
            return;
    }
    const bool is_at_once = listener->sampler->options->counts_at_once;
    sampler_sight(watch, id,
                  (struct sighting){
                      activity, snapshot->time_ns, is_at_once ? period_ns : 0, weight_ns,
                      is_too_deep, .is_in_burst = listener->timer_weight > 1,
                      .is_in_heap = result.is_in_heap,
                      .call_address = MIN(snapshot->registers.value[REGISTER_PC], MAP_NO_KEY - 1)});
    /* Samples that come in bursts say less than as many that are spread out. */
    if (listener->timer_weight > 1 && result.token && !is_too_deep && listener->burst_samples++ % 4)
        listener->sampler->keeper.running_stacks--;
    /* Preemptions that are too brief for a stop, such as those by profkit, hit running code. */
    if (!result.needs_stop && !listener->sampler->options->cpu_only)
        sampler_sight(watch, ACCOUNT_RUNNABLE,
                      (struct sighting){activity_in_state(activity, THREAD_RUNNABLE),
                                        snapshot->time_ns, 0, period_ns, true, true});
}

void switched_leaving(struct listener *listener, struct watch *watch,
                      const struct snapshot *snapshot)
{
    if (watch->switched.phase != PHASE_ON_CPU)
        return;
    const struct capture result = capture(listener, snapshot);
    watch->switched.seen = (struct sighting){{result.token, THREAD_BLOCKED, -1}};
    watch->switched.call = wait_call_of(-1, &snapshot->registers);
    watch->switched.is_seen = watch->switched.is_unnamed = !result.needs_stop;
}

void switched_exec(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    /* A command's life begins here: until now it only waited for profkit, and then for a CPU. */
    if (launch_is_followed(listener->sampler->launch) &&
        watch->born_ns == listener->sampler->start_ns)
        watch->born_ns = watch->switched.since_ns = time_ns;
    enter(listener, watch, PHASE_ON_CPU, time_ns);
    sampler_forget_program(watch, time_ns);
    inspect_close_files(listener->sampler, watch);
    /* A command's counts began before the run did. */
    watch->switched.has_base &= watch->switched.on_cpu_ns > 0;
    /* A program's start is mostly kernel time, so waiting for the miss would only waste it. */
    watch->switched.missed_ns = listener->sees_kernel ? 0 : time_ns;
}

bool switched_wants_stop(const struct listener *listener, const struct watch *watch)
{
    const struct switched_state *const state = &watch->switched;
    if (state->phase == PHASE_ON_CPU || state->since_ns + WAKING_NS >= listener->sampler->woke_ns)
        return unsampled_needs_stops(listener, watch);
    if (state->phase == PHASE_ASLEEP)
        return false;
    return !state->is_seen && state->cpus && !listener->sampler->options->cpu_only;
}

bool switched_wants_look(const struct listener *listener, const struct watch *watch)
{
    const struct switched_state *const state = &watch->switched;
    return state->phase == PHASE_ASLEEP && !state->was_examined && !awaits_sighting(watch) &&
           waits_are_wanted(listener->sampler, watch) &&
           (state->on_cpu_ns || !listener->sampler->options->cpu_only) &&
           !(state->is_seen && map_find(&listener->calls, state->seen.activity.token));
}

void switched_look(struct listener *listener, pid_t tid, uint64_t gap_ns)
{
    struct sampler *const sampler = listener->sampler;
    struct watch *watch = sampler_watch(sampler, tid);
    struct proc_syscall call;
    if (!watch || watch->switched.phase != PHASE_ASLEEP ||
        inspect_state(sampler, watch, &call) != FOUND_ASLEEP)
        return;
    const uint64_t since_ns = watch->switched.since_ns;
    const bool has_stack = watch->switched.is_seen;
    const struct wait_look look =
        has_stack ? (struct wait_look){0} : waits_look(sampler, watch, &call);
    sampler->backend->catch_up(sampler, clock_now_ns());
    if (!(watch = sampler_watch(sampler, tid)))
        return;
    struct switched_state *const state = &watch->switched;
    const bool held_still = state->phase == PHASE_ASLEEP && state->since_ns == since_ns;
    state->was_examined = held_still;
    struct sighting sighting;
    if (has_stack) {
        if (held_still && call.number >= 0)
            map_insert(&listener->calls, state->seen.activity.token)->value =
                (uint64_t)call.number + 1;
    } else if (!waits_conclude(sampler, watch, &look, held_still, gap_ns, &sighting) ||
               held_still) {
        /* If a stop is on its way, this holds only should that never come. */
        state->seen = sighting;
        state->is_seen = held_still;
    } else {
        sampler_sight(watch, ACCOUNT_BLOCKED, sighting);
    }
}

void switched_name_waits(struct listener *listener)
{
    vector_for_each (watch, &listener->sampler->active)
        if ((*watch)->switched.phase == PHASE_ASLEEP)
            name_wait(listener, *watch, 0);
}

const struct activity *switched_wait(const struct watch *watch)
{
    const struct switched_state *const state = &watch->switched;
    return state->phase == PHASE_ASLEEP && state->is_seen ? &state->seen.activity : NULL;
}

void switched_charge_running(struct listener *listener, uint64_t time_ns)
{
    vector_for_each (watch, &listener->sampler->active) {
        if ((*watch)->switched.phase == PHASE_ON_CPU && (*watch)->switched.cpus) {
            run_until(listener, *watch, MIN(time_ns, listener->sampler->end_ns));
            unsampled_explain(listener, *watch);
        }
    }
}

void switched_end_sweep(struct listener *listener, uint64_t gap_ns)
{
    struct sampler *const sampler = listener->sampler;
    listener->swept_ns = sampler->woke_ns;
    listener->looked_for_ns = MIN(time_between(gap_ns / FADING_PART, listener->looked_for_ns),
                                  MOST_LOOKED_FOR_TICKS * interval_of(listener));
    listener->needs_stops = false;
    if (listener->timed_ns > REMEMBERED_PERIODS * listener->period_ns) {
        listener->timed_ns /= 2;
        listener->sampled_ns /= 2;
    }
    listener->is_watchful =
        !sampler->options->cpu_only && listener->looked_for_ns > interval_of(listener) / 4;
    switched_charge_running(listener, sampler->woke_ns);
    for (size_t i = sampler->active.count; i-- > 0;) {
        struct watch *const watch = sampler->active.items[i];
        const struct switched_state *const state = &watch->switched;
        listener->needs_stops |= unsampled_needs_stops(listener, watch);
        listener->is_watchful |=
            unsampled_may_stop(listener, watch) && unsampled_is_recent(listener, watch);
        stops_is_awaited(sampler, watch);
        if (state->phase == PHASE_ASLEEP && !switched_wants_look(listener, watch))
            sampler_set_active(sampler, watch, false);
    }
}

void switched_stopped(struct listener *listener, const struct watch *watch,
                      const struct stop_finding *finding)
{
    const struct switched_state *const state = &watch->switched;
    /* From user code a thread goes straight into its stop, which shows what that costs it. */
    if (finding->activity.state == THREAD_RUNNING)
        listener->stop_cost_ns =
            MIN(time_between(MAX(state->run_ns, watch->stop.asked_ns), state->since_ns),
                LONGEST_STOP_COST_NS);
}

void switched_sighted(const struct listener *listener, struct watch *watch,
                      const struct stop_finding *finding, struct sighting sighting)
{
    if (!listener->sees_kernel && finding->activity.state == THREAD_IN_KERNEL) {
        sampler_sight(watch, ACCOUNT_KERNEL, sighting);
        return;
    }
    sighting.is_in_heap = finding->is_in_heap;
    sighting.call_address = finding->address;
    if (finding->activity.syscall >= 0 && finding->token_in_kernel)
        sighting.activity.token = finding->token_in_kernel;
    if (finding->is_deep && watch->switched.too_deep_ns)
        sampler_sight(watch, deep_account(finding->activity.syscall >= 0), sighting);
    /* The timer's samples alone divide what they can show. */
    sighting.is_fallback = true;
    sampler_sight(watch, ACCOUNT_RUNNING, sighting);
}

/* perf reports a stop as sleep. */
void switched_released(struct listener *listener, struct watch *watch)
{
    struct sampler *const sampler = listener->sampler;
    struct switched_state *const state = &watch->switched;
    /* What a stop costs brings no sample, and must not make user code pass for the kernel. */
    if (listener->timer_weight && watch->stop.last.state != THREAD_IN_KERNEL) {
        unsampled_add(listener, watch, -(int64_t)listener->stop_cost_ns);
        state->excused_ns += listener->stop_cost_ns;
    }
    /* No record after the run's end is read, so the sleep may be the one that the stop ended. */
    const bool is_known_as_stop =
        clock_now_ns() < sampler->end_ns ||
        (watch->stop.answered_ns && state->since_ns + WAKING_NS >= watch->stop.asked_ns);
    if (state->phase != PHASE_ASLEEP || !is_known_as_stop)
        return;
    const uint64_t held_ns = time_between(state->since_ns, MIN(clock_now_ns(), sampler->end_ns));
    sampler->result->books.held_ns += held_ns;
    state->since_ns += held_ns;
    state->phase = PHASE_PREEMPTED;
    if (watch->stop.answered_ns)
        state->seen = (struct sighting){watch->stop.last};
    state->is_unnamed &= !watch->stop.answered_ns;
    state->is_seen |= watch->stop.answered_ns != 0;
}

void switched_settle(struct listener *listener, struct watch *watch, uint64_t now_ns)
{
    if (watch->switched.phase == PHASE_ON_CPU && watch->switched.cpus)
        run_until(listener, watch, now_ns);
    corrections_apply(listener, watch, now_ns);
}

void switched_end(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    struct switched_state *const state = &watch->switched;
    watch->stop.is_pending = false;
    const bool has_run = state->on_cpu_ns || state->phase != PHASE_ASLEEP;
    enter(listener, watch, state->phase, time_ns);
    unsampled_explain(listener, watch);
    unsampled_close(listener, watch);
    if (has_run)
        corrections_close(listener, watch, time_ns);
}
