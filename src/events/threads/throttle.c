#include "events/threads/throttle.h"

#include "base/clock.h"
#include "base/hash.h"

/* The limits are of all CPUs together: the target's threads need not be spread over them, and
 * profkit has one thread to unwind with. */
enum {
    MOST_SAMPLED_SWITCHES_PER_MS = 4,
    MOST_TIMED_SWITCHES_PER_MS = 16,
    TIMED_PART = 3,
};

static const uint64_t WINDOW_NS = 50 * NS_PER_MS;
static const uint64_t SHORTEST_TIMED_NS = 8 * NS_PER_MS;
/* Each event is turned on and off by itself. */
static const uint64_t TIMED_NS_PER_EVENT = 100 * NS_PER_US;

/* The answer changes only well beyond the limit, so that it does not flutter. */
static bool is_flood(const struct throttle *throttle, uint64_t most_per_ms, uint64_t elapsed_ns,
                     bool was_flood)
{
    const uint64_t most = most_per_ms * MAX(elapsed_ns, WINDOW_NS) / NS_PER_MS;
    return throttle->switches > most ||
           (was_flood && (elapsed_ns < WINDOW_NS || throttle->switches >= most / 2));
}

/* From a quarter of the mean to seven quarters, so that no rhythm of the target's is kept. */
static uint64_t random_length(uint64_t mean_ns, uint64_t now_ns)
{
    return mean_ns / 4 + hash_word(now_ns) % (mean_ns / 2 * 3 + 1);
}

static void ration_timer(struct throttle *throttle, struct perf_set *set, uint64_t now_ns)
{
    const bool stays =
        throttle->timer_is_rationed ? now_ns < throttle->timer_change_ns : !throttle->timer_is_off;
    if (stays)
        return;
    throttle->timer_is_off = !throttle->timer_is_off;
    perf_set_enable(set, STREAM_SAMPLES, !throttle->timer_is_off);
    const uint64_t timed_ns =
        MAX(SHORTEST_TIMED_NS, set->events[STREAM_SAMPLES].count * TIMED_NS_PER_EVENT);
    const uint64_t last_ns = MIN(now_ns - throttle->timer_changed_ns, 3 * timed_ns);
    throttle->timer_change_ns =
        now_ns +
        random_length(throttle->timer_is_off ? last_ns * (TIMED_PART - 1) : timed_ns, now_ns);
    throttle->timer_changed_ns = now_ns;
}

void throttle_adjust(struct throttle *throttle, struct perf_set *set, bool may_ration_timer,
                     uint64_t now_ns)
{
    const uint64_t elapsed_ns = now_ns - throttle->window_start_ns;
    const bool were_off = throttle->switch_samples_are_off;
    throttle->switch_samples_are_off =
        is_flood(throttle, MOST_SAMPLED_SWITCHES_PER_MS, elapsed_ns, were_off);
    if (throttle->switch_samples_are_off != were_off && set->stream_count > STREAM_SWITCH_SAMPLES)
        perf_set_enable(set, STREAM_SWITCH_SAMPLES, were_off);
    const bool is_rationed = may_ration_timer && is_flood(throttle, MOST_TIMED_SWITCHES_PER_MS,
                                                          elapsed_ns, throttle->timer_is_rationed);
    if (is_rationed && !throttle->timer_is_rationed) {
        throttle->timer_changed_ns = now_ns;
        throttle->timer_change_ns = now_ns + SHORTEST_TIMED_NS;
    }
    throttle->timer_is_rationed = is_rationed;
    ration_timer(throttle, set, now_ns);
    if (elapsed_ns >= WINDOW_NS) {
        throttle->window_start_ns = now_ns;
        throttle->switches = 0;
    }
}

unsigned throttle_timer_weight(const struct throttle *throttle)
{
    return throttle->timer_is_off ? 0 : throttle->timer_is_rationed ? TIMED_PART : 1;
}
