#include "events/threads/unsampled.h"

#include "events/threads/stops.h"

enum {
    NEGLIGIBLE_PART = 400, /* of a thread's running time, in the kernel */
    POOLED_PART = 100,     /* of all threads' together */
    WATCHFUL_TICKS = 32,   /* after a sample was missed */
    DEEP_TICKS = 1000,     /* after a stack was too deep, stops go on at a lower rate */
    CONVINCING_STOPS = 20,
    CONVINCING_PERIODS = 16,
    INTERRUPTS_PART = 20,
};

static const uint64_t LOSS_LASTS_NS = 100 * NS_PER_MS;

void unsampled_add(struct listener *listener, struct watch *watch, int64_t ns)
{
    watch->switched.unsampled_ns += ns;
    listener->unsampled_ns += ns;
}

/* Each CPU's timer runs only while the thread is there, so each may hold back part of a period. */
int64_t unsampled_slack(const struct listener *listener, const struct watch *watch)
{
    return (__builtin_popcountll(watch->switched.cpus) + 1) * (int64_t)listener->period_ns / 2;
}

static void put_down_to_kernel(struct listener *listener, struct watch *watch, int64_t ns)
{
    unsampled_add(listener, watch, -ns);
    const int64_t weighed_ns = weighed(listener, ns);
    ledger_move(&watch->ledger, ACCOUNT_RUNNING, ACCOUNT_KERNEL, weighed_ns);
    watch->switched.in_kernel_ns += (uint64_t)weighed_ns;
    listener->in_kernel_ns += weighed_ns;
}

static int64_t all_unsampled(const struct watch *watch)
{
    return watch->switched.unsampled_ns + (int64_t)watch->switched.in_kernel_ns;
}

void unsampled_note_correction(struct watch *watch)
{
    watch->switched.unsampled_before_ns = all_unsampled(watch);
}

int64_t unsampled_take_back(struct listener *listener, struct watch *watch, int64_t stolen_ns)
{
    /* Time that was stolen in pieces shorter than a period has had its samples. */
    const int64_t missed_ns = all_unsampled(watch) - watch->switched.unsampled_before_ns;
    const int64_t own_ns = MIN(stolen_ns, (int64_t)watch->switched.in_kernel_ns);
    watch->switched.in_kernel_ns -= (uint64_t)own_ns;
    listener->in_kernel_ns -= own_ns;
    /* The rest has passed for the kernel in a sibling, or soon will. Later misses repay it. */
    const int64_t pooled_ns = MAX(listener->in_kernel_ns + listener->unsampled_ns, 0);
    if (!listener->sees_kernel && listener->timer_weight == 1)
        unsampled_add(listener, watch, -MIN(MAX(MIN(stolen_ns, missed_ns) - own_ns, 0), pooled_ns));
    return own_ns;
}

/* Samples go missing in a kernel that may not be seen, in a full ring, or when the timer is late.
 */
void unsampled_explain(struct listener *listener, struct watch *watch)
{
    const uint64_t time_ns = watch->switched.since_ns;
    const int64_t missing_ns = watch->switched.unsampled_ns - unsampled_slack(listener, watch);
    if (missing_ns <= 0 || !listener->timer_weight)
        return;
    const bool was_lost =
        listener->samples_lost_ns + LOSS_LASTS_NS > time_ns || was_blind(listener, time_ns);
    if (!was_lost && !listener->sees_kernel) {
        /* Its samples may have gone to a sibling. */
        put_down_to_kernel(listener, watch, MIN(missing_ns, MAX(listener->unsampled_ns, 0)));
        watch->switched.missed_ns = time_ns;
        return;
    }
    unsampled_add(listener, watch, -missing_ns);
    if (was_blind(listener, time_ns))
        sampler_sight(watch, ACCOUNT_RUNNING,
                      (struct sighting){{0, THREAD_RUNNING, -1}, time_ns, 0, (uint64_t)missing_ns});
}

bool unsampled_may_stop(const struct listener *listener, const struct watch *watch)
{
    return !listener->sampler->options->user_only && stops_are_allowed(listener->sampler, watch);
}

static bool is_recent(const struct listener *listener, uint64_t time_ns, uint64_t ticks)
{
    return time_ns && listener->sampler->woke_ns < time_ns + ticks * interval_of(listener);
}

static bool kernel_is_entered_by_many(const struct listener *listener)
{
    return !listener->sees_kernel &&
           listener->unsampled_ns >
               (int64_t)(listener->on_cpu_ns / POOLED_PART + 2 * listener->period_ns);
}

/* A thread's timer starts afresh, and ends with it. Threads that live for less than a period thus
 * get no samples, and neither does the one that starts them, as it swaps timers with them. */
static bool timer_misses_most(const struct listener *listener)
{
    return listener->timed_ns > 2 * listener->sampled_ns + CONVINCING_PERIODS * listener->period_ns;
}

bool unsampled_is_recent(const struct listener *listener, const struct watch *watch)
{
    const struct switched_state *const state = &watch->switched;
    const bool is_unexplained =
        !ledger_has_stack(&watch->ledger, ACCOUNT_KERNEL) && state->in_kernel_ns;
    const bool matters = state->in_kernel_ns > state->on_cpu_ns / NEGLIGIBLE_PART ||
                         state->on_cpu_ns < WATCHFUL_TICKS * interval_of(listener);
    return is_recent(listener, state->too_deep_ns, WATCHFUL_TICKS) ||
           (matters && (is_unexplained || is_recent(listener, state->missed_ns, WATCHFUL_TICKS))) ||
           kernel_is_entered_by_many(listener) || timer_misses_most(listener);
}

bool unsampled_needs_stops(const struct listener *listener, const struct watch *watch)
{
    const struct switched_state *const state = &watch->switched;
    return unsampled_may_stop(listener, watch) &&
           (unsampled_is_recent(listener, watch) ||
            is_recent(listener, state->too_deep_ns, DEEP_TICKS) ||
            state->in_kernel_ns > state->on_cpu_ns / NEGLIGIBLE_PART);
}

void unsampled_close(struct listener *listener, struct watch *watch)
{
    const struct switched_state *const state = &watch->switched;
    const int64_t unsampled_ns = MIN(state->unsampled_ns, listener->unsampled_ns);
    if (!listener->sees_kernel && unsampled_ns > 0 &&
        (state->in_kernel_ns || kernel_is_entered_by_many(listener) || listener->needs_stops ||
         ledger_has_stack(&watch->ledger, ACCOUNT_KERNEL)))
        put_down_to_kernel(listener, watch, unsampled_ns);
    /* What many stops never found in a system call or a fault was interrupts, and the stops. */
    if (watch->stop.count >= CONVINCING_STOPS &&
        !ledger_has_stack(&watch->ledger, ACCOUNT_KERNEL) &&
        state->in_kernel_ns <
            state->on_cpu_ns / INTERRUPTS_PART + watch->stop.count * LONGEST_STOP_COST_NS)
        ledger_move(&watch->ledger, ACCOUNT_KERNEL, ACCOUNT_RUNNING,
                    watch->ledger.accounts[ACCOUNT_KERNEL].owed_ns);
}
