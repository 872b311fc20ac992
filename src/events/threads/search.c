#include "events/threads/search.h"

#include "base/hash.h"
#include "events/threads/displacement.h"
#include "events/threads/inspect.h"
#include "events/threads/stops.h"

enum {
    MOST_SEARCHED = 48, /* during a longer search, another CPU takes the displaced thread */
    SWEEPS_FOR_ONE_QUEUED = 4,
    STOPS_BETWEEN_COLLECTIONS = 4,
};

static const uint64_t LONGEST_AWAITED_NS = 200 * NS_PER_US;
static const uint64_t YOUTH_NS = 30 * NS_PER_MS;
static const double LITTLE_KERNEL_PART = 0.15;

/* It may be gone before its habits are known, or before profkit has got to its CPU. */
static bool is_young(const struct sampler *sampler, const struct watch *watch)
{
    return sampler->woke_ns < watch->born_ns + YOUTH_NS;
}

/* A stop from another CPU finds only long runs of user code fairly. */
static bool is_restless(const struct sampler *sampler, const struct watch *watch)
{
    return !is_young(sampler, watch) &&
           (!stops_is_steady(watch) || watch->stop.kernel_part > LITTLE_KERNEL_PART);
}

/* Their runs are too brief to tell the state from the stop. */
static bool is_fleeting(const struct sampler *sampler, const struct watch *watch)
{
    return sampler->has_schedules && !stops_is_steady(watch);
}

static void stop_if_awake(struct sampler *sampler, struct watch *watch, enum stop_reason reason,
                          uint64_t gap_ns)
{
    if (inspect_state(sampler, watch, &(struct proc_syscall){0}) != FOUND_AWAKE)
        return;
    watch->awake_sweep = sampler->sweeps;
    inspect_schedule(sampler, watch, &watch->stop.before);
    stops_ask_awake(sampler, watch, reason, gap_ns);
}

/* A stop frees a CPU, and the thread that gets it would then be found at the start of its run. So
 * the search ends with the first that is on a CPU. */
static void stop_one_on_cpu(struct sampler *sampler, const struct pid_list *tids, uint64_t gap_ns)
{
    const size_t first = (size_t)hash_word(sampler->woke_ns) % MAX(tids->count, 1);
    for (size_t i = 0; i < tids->count; i++) {
        struct watch *const watch = sampler_watch(sampler, tids->items[(first + i) % tids->count]);
        if (!is_fleeting(sampler, watch) || stops_is_awaited(sampler, watch) ||
            inspect_state(sampler, watch, &(struct proc_syscall){0}) != FOUND_AWAKE)
            continue;
        /* perf's records would be tens of microseconds old, and leave out the switch itself. */
        const enum phase phase = inspect_phase(sampler, watch);
        if (phase == PHASE_PREEMPTED)
            vector_push(&sampler->queued, watch->thread->tid);
        if (phase != PHASE_ON_CPU)
            continue;
        watch->awake_sweep = sampler->sweeps;
        stops_ask_awake(sampler, watch, STOP_ON_CPU, sampler_gap_of(sampler, watch, gap_ns));
        return;
    }
}

/* A thread that has lately slept is owed time, and may take the CPU from profkit as it is let go.
 * Where it gives that back is no fair sample, and to drop the sweep would starve what it does after
 * each sleep. So the stop stands for that sweep too. */
static bool runs_on_from_last_stop(struct sampler *sampler, struct watch *watch)
{
    return !sampler->backend->has_timer && watch->awake_sweep + 1 == sampler->sweeps &&
           watch->stop.reason == STOP_DISPLACED && stops_is_steady(watch) &&
           displacement_was_kept_out(&sampler->displacement, sampler, watch);
}

/* Returns a restless thread that has lately run, if there is one. */
static struct watch *stop_displaced(struct sampler *sampler, const struct pid_list *tids,
                                    uint64_t gap_ns)
{
    const size_t first = (size_t)hash_word(sampler->woke_ns) % MAX(tids->count, 1);
    struct watch *busy = NULL;
    uint64_t most_ran_ns = 0;
    bool is_hit = false;
    for (size_t i = 0; i < tids->count && !is_hit; i++) {
        struct watch *const watch = sampler_watch(sampler, tids->items[(first + i) % tids->count]);
        struct stop_state *const stop = &watch->stop;
        if (!is_restless(sampler, watch) || !stops_are_allowed(sampler, watch) ||
            stops_is_awaited(sampler, watch) || !inspect_schedule(sampler, watch, &stop->before))
            continue;
        const uint64_t ran_ns = time_between(stop->swept_running_ns, stop->before.running_ns);
        const uint64_t sweeps = sampler->sweeps - stop->sweep;
        stop->sweep = sampler->sweeps;
        if (stop->before.running_ns == stop->swept_running_ns) {
            /* On another CPU its time stands still until the next tick. */
            if (displacement_is_behind_one(&sampler->displacement, sampler) &&
                inspect_state(sampler, watch, &(struct proc_syscall){0}) == FOUND_AWAKE)
                busy = watch;
            continue;
        }
        if (stop->swept_running_ns) {
            busy = busy ?: watch;
            most_ran_ns = MAX(most_ran_ns, ran_ns / MAX(sweeps, 1));
        }
        stop->swept_running_ns = stop->before.running_ns;
        is_hit = displacement_hit(&sampler->displacement, sampler, watch);
        if (is_hit) {
            watch->awake_sweep = sampler->sweeps;
            stops_ask_awake(sampler, watch, STOP_DISPLACED, sampler_gap_of(sampler, watch, gap_ns));
        } else if (runs_on_from_last_stop(sampler, watch)) {
            ledger_add_weight(&watch->ledger, ACCOUNT_RUNNING,
                              sampler_gap_of(sampler, watch, gap_ns));
        }
        if (sampler->backend->thread_read)
            sampler->backend->thread_read(sampler, watch, stop->before);
    }
    if (displacement_works(&sampler->displacement))
        displacement_note(&sampler->displacement, is_hit, most_ran_ns, gap_ns);
    return busy;
}

static void list_queued(struct sampler *sampler, const struct pid_list *tids)
{
    vector_for_each (tid, tids) {
        struct watch *const watch = sampler_watch(sampler, *tid);
        if (watch && is_restless(sampler, watch) && !watch->stop.is_pending &&
            watch->awake_sweep != sampler->sweeps &&
            inspect_state(sampler, watch, &(struct proc_syscall){0}) == FOUND_AWAKE)
            vector_push(&sampler->queued, *tid);
    }
}

static void stop_steady(struct sampler *sampler, const struct pid_list *tids, bool displaces,
                        uint64_t gap_ns)
{
    size_t stopped = 0;
    vector_for_each (tid, tids) {
        struct watch *const watch = sampler_watch(sampler, *tid);
        if (!watch || (displaces ? is_restless(sampler, watch) : is_fleeting(sampler, watch)) ||
            watch->awake_sweep == sampler->sweeps || stops_is_awaited(sampler, watch))
            continue;
        stop_if_awake(sampler, watch, STOP_AWAKE, sampler_gap_of(sampler, watch, gap_ns));
        if (watch->stop.is_pending && ++stopped % STOPS_BETWEEN_COLLECTIONS == 0)
            stopper_collect(sampler->stopper);
    }
}

/* A new thread may end without a stack unless it is stopped now, whether it has a CPU or not. */
static void stop_unseen(struct sampler *sampler, uint64_t gap_ns)
{
    for (size_t i = 0; i < sampler->active.count; i++) {
        struct watch *const watch = sampler->active.items[i];
        if (is_young(sampler, watch) && !watch->stop.asked_ns)
            stop_if_awake(sampler, watch, STOP_QUEUED, sampler_gap_of(sampler, watch, gap_ns));
    }
}

/* One of those that wait for a CPU stands for them all. */
static void stop_one_queued(struct sampler *sampler, uint64_t gap_ns)
{
    const size_t count = sampler->queued.count;
    struct watch *const watch =
        count ? sampler_watch(sampler, sampler->queued.items[hash_word(sampler->sweeps) % count])
              : NULL;
    if (watch && !watch->stop.is_pending)
        stop_if_awake(sampler, watch, STOP_QUEUED, sampler_gap_of(sampler, watch, gap_ns) * count);
}

void search_awake(struct sampler *sampler, const struct pid_list *tids, uint64_t gap_ns)
{
    struct displacement *const displacement = &sampler->displacement;
    const bool are_few = tids->count <= MOST_SEARCHED;
    const bool displaces = are_few && displacement_works(displacement);
    const uint64_t queued_every = sampler_is_short_of_budget(sampler) ? SWEEPS_FOR_ONE_QUEUED : 1;
    sampler->queued.count = 0;
    if (!displaces)
        stop_one_on_cpu(sampler, tids, gap_ns);
    const struct watch *const busy =
        are_few && displacement->is_possible &&
                (displaces || sampler->sweeps >= displacement->next_move)
            ? stop_displaced(sampler, tids, gap_ns)
            : NULL;
    const pid_t busy_tid = busy ? busy->thread->tid : 0;
    stop_steady(sampler, tids, displaces, gap_ns);
    stops_collect(sampler);
    /* Every microsecond that profkit runs now is one more that it must wait for its CPU later. */
    if (displaces)
        stopper_await_requested(sampler->stopper, LONGEST_AWAITED_NS);
    if (sampler->sweeps % queued_every == 0 && (!displaces || !sampler->options->cpu_only)) {
        if (displaces)
            list_queued(sampler, tids);
        stop_one_queued(sampler, gap_ns * queued_every);
    }
    if (sampler->woke_ns < sampler->eager_until_ns && !sampler->options->cpu_only)
        stop_unseen(sampler, gap_ns);
    displacement_follow(displacement, sampler, sampler_watch(sampler, busy_tid));
}
