/* A look made at a tick stands for that tick. If profkit was late, the ticks that it slept through
 * are shared out by the scheduler's own times, between the sightings before and after. */
#include "base/clock.h"
#include "events/threads/inspect.h"

static const uint64_t LONGEST_ESTIMATE_NS = 250 * NS_PER_MS;

static bool is_blocked(struct sighting sighting)
{
    return sighting.state == THREAD_BLOCKED;
}

/* A thread that looks busy may have been waiting for a CPU: only the scheduler knows how much. */
static void count(struct sampler *sampler, struct watch *watch, struct sighting sighting,
                  uint64_t ticks)
{
    const int64_t interval = (int64_t)sampler->options->interval_ns;
    const uint64_t waited = (uint64_t)MAX((watch->look.waiting_ns + interval / 2) / interval, 0);
    const uint64_t runnable = is_blocked(sighting)                ? 0
                              : sighting.state == THREAD_RUNNABLE ? ticks
                                                                  : MIN(waited, ticks);
    watch->look.waiting_ns -= (int64_t)runnable * interval;
    sampler_count(sampler, watch, sighting_in_state(sighting, THREAD_RUNNABLE), runnable);
    sampler_count(sampler, watch, sighting, ticks - runnable);
}

/* `before` is the latest sighting in the state that the ticks were in. */
static void count_late(struct sampler *sampler, struct watch *watch, struct sighting before,
                       struct sighting now, uint64_t ticks)
{
    /* After so long, as when profkit was suspended, neither sighting says much. */
    if (ticks * sampler->options->interval_ns > LONGEST_ESTIMATE_NS) {
        count(sampler, watch, (struct sighting){.state = before.state}, ticks);
        return;
    }
    const bool now_fits = is_blocked(now) == is_blocked(before);
    const bool both_fit =
        now_fits && before.token && is_blocked(watch->look.last) == is_blocked(now);
    const uint64_t to_now = both_fit   ? (ticks + sampler->result->late_ticks % 2) / 2
                            : now_fits ? ticks
                                       : 0;
    count(sampler, watch, before, ticks - to_now);
    count(sampler, watch, now, to_now);
    if (!(sampler->options->cpu_only && is_blocked(before)))
        sampler->result->late_ticks += ticks;
}

static void record(struct sampler *sampler, struct watch *watch, struct sighting sighting,
                   struct proc_schedule schedule, uint64_t now_ns)
{
    const uint64_t interval = sampler->options->interval_ns;
    const struct proc_schedule before = watch->look.schedule;
    const bool has_times = schedule.runs && schedule.runs >= before.runs;
    const bool has_not_run = has_times && schedule.runs == before.runs && is_blocked(sighting) &&
                             !watch->look.last.token;
    const uint64_t waited_ns = has_times ? schedule.waiting_ns - before.waiting_ns : 0;
    watch->look.waiting_ns += (int64_t)waited_ns;

    count(sampler, watch, watch->look.last,
          sampler_ticks_between(sampler, watch->look.counted_ns, watch->look.confirmed_ns));
    const uint64_t due =
        sampler_ticks_between(sampler, watch->look.confirmed_ns, watch->look.asked_ns);
    const uint64_t late = has_not_run ? 0 : due - MIN(due, 1);
    /* While a stop is on its way the thread runs none of its own code. */
    const uint64_t seen = due - late + sampler_ticks_between(sampler, watch->look.asked_ns, now_ns);
    const uint64_t seen_busy = is_blocked(sighting) ? 0 : seen;
    const uint64_t ran_ns = has_times ? schedule.running_ns - before.running_ns : 0;
    uint64_t late_busy = is_blocked(sighting) ? 0 : late;
    /* A thread that has never been seen asleep was held up by its stop. */
    if (has_times && (is_blocked(watch->last_blocked) || is_blocked(sighting))) {
        const uint64_t busy = (waited_ns + ran_ns + interval / 2) / interval;
        late_busy = MIN(busy - MIN(busy, seen_busy), late);
    }
    /* Time that it was held is in neither of the scheduler's counts, and was not spent running. */
    const int64_t not_run_ns =
        ((int64_t)(seen_busy + late_busy) - 2) * (int64_t)interval - (int64_t)ran_ns;
    if (has_times && not_run_ns > 0)
        watch->look.waiting_ns = MAX(watch->look.waiting_ns, not_run_ns);
    count_late(sampler, watch, watch->last_busy, sighting, late_busy);
    count_late(sampler, watch, sighting_in_state(watch->last_blocked, THREAD_BLOCKED), sighting,
               late - late_busy);
    count(sampler, watch, sighting, seen);

    const int64_t slack = 2 * (int64_t)interval;
    if (sighting.state != THREAD_RUNNABLE)
        watch->look.waiting_ns = MIN(MAX(watch->look.waiting_ns, -slack), slack);
    if (sighting.token ? sighting.state != THREAD_RUNNABLE
                       : is_blocked(sighting) && !watch->last_blocked.token)
        *(is_blocked(sighting) ? &watch->last_blocked : &watch->last_busy) = sighting;
    watch->look.last = sighting;
    watch->look.schedule = schedule;
    watch->look.counted_ns = watch->look.confirmed_ns = watch->look.ran_ns =
        MAX(now_ns, watch->look.asked_ns);
}

void looking_begin(struct sampler *sampler, struct watch *watch, uint64_t now_ns)
{
    watch->look.is_on = true;
    watch->look.last = (struct sighting){0};
    look_read_schedule(sampler, watch, &watch->look.schedule);
    watch->look.counted_ns = watch->look.confirmed_ns = now_ns;
    watch->look.asked_ns = watch->look.ran_ns = now_ns;
    watch->look.waiting_ns = 0;
    sampler_set_active(sampler, watch, true);
}

/* For a thread whose stack cannot have changed. False if it has gone. */
static bool look_at_state_only(struct sampler *sampler, struct watch *watch,
                               struct proc_schedule schedule, enum thread_state if_awake)
{
    struct sighting call;
    const enum look_result result = look_at_call(sampler, watch, &call);
    if (result == LOOK_GONE)
        return false;
    const enum thread_state state = result == LOOK_AWAKE ? if_awake : call.state;
    if (state == watch->look.last.state)
        watch->look.confirmed_ns = watch->look.asked_ns;
    else
        record(sampler, watch, sighting_in_state(watch->look.last, state), schedule,
               watch->look.asked_ns);
    return true;
}

/* False if the thread has gone. */
static bool look_afresh(struct sampler *sampler, struct watch *watch, struct proc_schedule before)
{
    struct sighting sighting = {0};
    const enum look_result result = look_at_sleeper(sampler, watch, &sighting);
    if (result == LOOK_GONE || result == LOOK_STOPPING)
        return result == LOOK_STOPPING;
    if (result == LOOK_AWAKE && sampler_ask_for_stop(sampler, watch))
        return true;
    struct proc_schedule after;
    look_read_schedule(sampler, watch, &after);
    if (sighting.token && after.runs != before.runs) {
        /* It woke while its stack was being read. */
        watch->stopped_wait_partial = 0;
        if ((watch->stop_is_for_sleeper = sampler_ask_for_stop(sampler, watch)))
            return true;
        sighting.token = 0;
    }
    after.runs = before.runs;
    record(sampler, watch, sighting, after, watch->look.asked_ns);
    return true;
}

bool looking_tick(struct sampler *sampler, struct watch *watch, uint64_t now_ns)
{
    if (sampler_awaits_stop(sampler, watch))
        return true;
    if (!sampler_ticks_between(sampler, watch->look.confirmed_ns, now_ns))
        return true;
    watch->look.asked_ns = now_ns;
    const struct sighting last = watch->look.last;
    struct proc_schedule schedule;
    look_read_schedule(sampler, watch, &schedule);
    if (last.token && stopper_is_following(sampler->stopper, watch->thread->tid))
        return look_at_state_only(sampler, watch, schedule, THREAD_IN_KERNEL);
    /* It was, too, at a stop. Stopping it again before its turn would send it to the back of the
     * queue each time. */
    const bool was_off_cpu = is_blocked(last) || last.state == THREAD_RUNNABLE || last.token;
    if (was_off_cpu && schedule.runs && schedule.runs == watch->look.schedule.runs)
        return look_at_state_only(sampler, watch, schedule, THREAD_RUNNABLE);
    return look_afresh(sampler, watch, schedule);
}

void looking_stopped(struct sampler *sampler, struct watch *watch, struct sighting sighting)
{
    struct proc_schedule schedule;
    look_read_schedule(sampler, watch, &schedule);
    record(sampler, watch, sighting, schedule, clock_now_ns());
}

void looking_end(struct sampler *sampler, struct watch *watch, uint64_t now_ns)
{
    count(sampler, watch, watch->look.last,
          sampler_ticks_between(sampler, watch->look.counted_ns, now_ns));
    watch->look.is_on = false;
}
