#include "events/threads/switch_time.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/hash.h"
#include "events/threads/inspect.h"

#include <sys/syscall.h>

enum {
    TICKS_PER_ALLOWED_MISS = 400,
    QUIET_TICKS = 32,      /* without a miss, before looking gives way to listening again */
    CHECK_EVERY_TICKS = 8, /* while looking, to see whether perf's copies still fall short */
};

static int64_t interval_of(const struct listener *listener)
{
    return (int64_t)listener->sampler->options->interval_ns;
}

int64_t listener_allowance(const struct listener *listener, uint64_t now_ns)
{
    const struct sampler *const sampler = listener->sampler;
    const uint64_t ticks = sampler_ticks_between(sampler, sampler->start_ns, now_ns);
    return 1 + (int64_t)(ticks / TICKS_PER_ALLOWED_MISS) - (int64_t)listener->misses;
}

static void pay_owed(struct listener *listener, struct watch *watch, enum thread_state state,
                     struct sighting sighting)
{
    sampler_count(listener->sampler, watch, sighting_in_state(sighting, state),
                  watch->listen.owed[state]);
    watch->listen.owed[state] = 0;
}

/* Gives the owed ticks to the nearest sighting in that state, if there has been one. */
static void estimate_owed(struct listener *listener, struct watch *watch, enum thread_state state)
{
    const struct sighting nearest =
        state == THREAD_BLOCKED ? watch->last_blocked : watch->last_busy;
    if (!nearest.token || watch->stop_is_pending)
        return;
    listener->sampler->result->late_ticks += watch->listen.owed[state];
    pay_owed(listener, watch, state, nearest);
}

static void remember(struct listener *listener, struct watch *watch, struct sighting sighting)
{
    const bool is_blocked = sighting.state == THREAD_BLOCKED;
    *(is_blocked ? &watch->last_blocked : &watch->last_busy) = sighting;
    estimate_owed(listener, watch, is_blocked ? THREAD_BLOCKED : THREAD_RUNNABLE);
}

static void count_seen_stretch(struct listener *listener, struct watch *watch, uint64_t ticks)
{
    struct sighting sighting = watch->listen.sighting;
    uint64_t runnable = ticks;
    if (watch->listen.phase == PHASE_ASLEEP) {
        const struct map_entry *const call = map_find(&listener->calls, sighting.token);
        sighting.state = THREAD_BLOCKED;
        sighting.syscall = call ? (int64_t)call->value - 1 : sighting.syscall;
        sighting.futex = sighting.syscall == SYS_futex ? sighting.futex : 0;
        runnable = MIN(ticks, watch->listen.wake_delay_ticks);
        watch->listen.wake_delay_ticks -= runnable;
        watch->listen.wake_delay_is_due = true;
        remember(listener, watch, sighting);
    }
    sampler_count(listener->sampler, watch, sighting, ticks - runnable);
    sampler_count(listener->sampler, watch, sighting_in_state(sighting, THREAD_RUNNABLE), runnable);
}

/* Notes ticks that listening got no whole stack for. Returns whether the thread is to be looked at
 * from now on. */
static bool miss(struct listener *listener, struct watch *watch, uint64_t ticks, uint64_t time_ns)
{
    watch->listen.missed_ns = time_ns;
    if (watch->look.is_on || !sampler_may_stop(listener->sampler, watch))
        return false;
    listener->misses += ticks;
    return listener_allowance(listener, time_ns) < 0 && !watch->stop_is_pending;
}

static void count_unseen_stretch(struct listener *listener, struct watch *watch, uint64_t ticks,
                                 uint64_t time_ns)
{
    const enum thread_state state =
        watch->listen.phase == PHASE_ASLEEP ? THREAD_BLOCKED : THREAD_RUNNABLE;
    const bool was_brief = time_ns - watch->listen.since_ns < (uint64_t)interval_of(listener) / 4;
    if (state == THREAD_BLOCKED && was_brief && !watch->stop_is_pending) {
        /* No look through /proc can catch such a wait, and it need not be like the longer ones. */
        if (!watch->look.is_on)
            sampler_count(listener->sampler, watch, (struct sighting){.state = state}, ticks);
        if (miss(listener, watch, ticks, time_ns))
            looking_begin(listener->sampler, watch, time_ns);
    } else if (!watch->look.is_on) {
        listener->needed_ns = time_ns;
        listener->misses += state == THREAD_BLOCKED && !watch->stop_is_pending ? ticks : 0;
        watch->listen.owed[state] += ticks;
        estimate_owed(listener, watch, state);
    }
}

/* These stretches are added up, not met by ticks: many begin just after one, as profkit wakes. */
static uint64_t preempted_ticks(const struct listener *listener, struct watch *watch,
                                uint64_t duration_ns)
{
    watch->listen.explained_waiting_ns += duration_ns;
    watch->listen.preempted_ns += (int64_t)duration_ns;
    const int64_t ticks = watch->listen.preempted_ns / interval_of(listener);
    watch->listen.preempted_ns %= interval_of(listener);
    return (uint64_t)ticks;
}

/* Accounts for the current phase up to `time_ns`. */
static void advance(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    const struct sampler *const sampler = listener->sampler;
    const uint64_t since_ns = watch->listen.since_ns;
    if (time_ns <= since_ns)
        return;
    const uint64_t ticks = watch->listen.phase == PHASE_PREEMPTED
                               ? preempted_ticks(listener, watch, time_ns - since_ns)
                               : sampler_ticks_between(sampler, since_ns, time_ns);
    const bool was_seen = watch->listen.sighting.token && watch->listen.sighted_ns <= time_ns;
    if (watch->listen.phase == PHASE_ON_CPU)
        watch->listen.unsampled_ns += (int64_t)(time_ns - since_ns);
    else if (ticks && was_seen && !watch->look.is_on)
        count_seen_stretch(listener, watch, ticks);
    else if (ticks && !was_seen && !sampler->options->cpu_only)
        count_unseen_stretch(listener, watch, ticks, time_ns);
    watch->listen.since_ns = time_ns;
}

/* Each CPU's timer runs only while the thread is there, so each may hold back part of a tick. */
static int64_t slack_of(const struct listener *listener, const struct watch *watch)
{
    const int cpus = MAX(__builtin_popcountll(watch->listen.cpus), 1);
    return cpus * interval_of(listener) + interval_of(listener) / 2;
}

/* Samples go missing in a kernel that may not be seen, in a full ring, or when the timer is late.
 */
static void settle_overdue(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    const int64_t excess_ns = watch->listen.unsampled_ns - slack_of(listener, watch);
    if (excess_ns < 0)
        return;
    const int64_t overdue = excess_ns / interval_of(listener) + 1;
    watch->listen.unsampled_ns -= overdue * interval_of(listener);
    const bool was_lost = listener->samples_lost_ns + NS_PER_SECOND / 10 > time_ns;
    struct sighting sighting = {.state = THREAD_RUNNING};
    if (!was_lost && listener->sees_kernel)
        sighting = watch->last_busy;
    else if (!was_lost)
        sighting.state = THREAD_IN_KERNEL;
    if (!watch->look.is_on) {
        sampler_count(listener->sampler, watch, sighting, (uint64_t)overdue);
        listener->sampler->result->late_ticks += sighting.token ? (uint64_t)overdue : 0;
    }
    if (was_lost || listener->sees_kernel)
        return;
    watch->listen.kernel_time_was_missed = true;
    if (miss(listener, watch, (uint64_t)overdue, time_ns))
        looking_begin(listener->sampler, watch, time_ns);
}

void listening_begin(struct listener *listener, struct watch *watch, enum phase phase,
                     uint64_t time_ns)
{
    watch->listen.phase = phase;
    watch->listen.since_ns = time_ns;
    if (listener->is_oversampled)
        watch->listen.unsampled_ns = (int64_t)(hash_word(time_ns) >> 1) % interval_of(listener);
    sampler_set_active(listener->sampler, watch, true);
}

void listening_switch(struct listener *listener, struct watch *watch, enum phase phase, size_t cpu,
                      uint64_t time_ns)
{
    const bool was_on_cpu = watch->listen.phase == PHASE_ON_CPU;
    /* At an attach, a thread that waits for a CPU cannot be told from one that has one. */
    if (was_on_cpu && phase == PHASE_ON_CPU && !watch->listen.cpus)
        watch->listen.phase = PHASE_PREEMPTED;
    else if (!was_on_cpu && phase != PHASE_ON_CPU)
        return; /* a repeat, from a thread that has the events twice */
    advance(listener, watch, time_ns);
    watch->listen.phase = phase;
    watch->listen.cpus |= UINT64_C(1) << cpu % 64;
    watch->listen.was_examined = false;
    if (phase == PHASE_ON_CPU)
        watch->listen.sighting = (struct sighting){0};
    if (phase != PHASE_ON_CPU && !listener->sees_kernel)
        settle_overdue(listener, watch, time_ns);
    sampler_set_active(listener->sampler, watch, true);
}

static struct capture capture(const struct listener *listener, const struct snapshot *snapshot)
{
    const struct sample_sink *const sink = listener->sampler->sink;
    return sink->capture(sink->context, snapshot);
}

void listening_sample(struct listener *listener, struct watch *watch, size_t cpu,
                      const struct snapshot *snapshot)
{
    const uint64_t time_ns = snapshot->time_ns;
    advance(listener, watch, time_ns);
    if (watch->listen.phase != PHASE_ON_CPU)
        watch->listen.sighting = (struct sighting){0};
    watch->listen.phase = PHASE_ON_CPU;
    watch->listen.cpus |= UINT64_C(1) << cpu % 64;
    if (watch->listen.unsampled_ns < -slack_of(listener, watch))
        return; /* more samples than time: it has the events twice, or a sibling's timer */
    const bool counts =
        !listener->is_oversampled || watch->listen.unsampled_ns >= interval_of(listener);
    watch->listen.unsampled_ns -= counts * interval_of(listener);

    const uint64_t check_ns =
        watch->listen.missed_ns + CHECK_EVERY_TICKS * (uint64_t)interval_of(listener);
    if (!watch->look.is_on || time_ns >= check_ns) {
        const struct capture result = capture(listener, snapshot);
        const struct sighting sighting = {result.token,
                                          snapshot->in_kernel ? THREAD_IN_KERNEL : THREAD_RUNNING};
        if (!watch->look.is_on) {
            sampler_count(listener->sampler, watch, sighting, counts);
            remember(listener, watch, sighting);
        }
        if (result.needs_stop && miss(listener, watch, 1, time_ns))
            looking_begin(listener->sampler, watch, time_ns);
    }
    settle_overdue(listener, watch, time_ns);
}

void listening_switch_sample(struct listener *listener, struct watch *watch,
                             const struct snapshot *snapshot)
{
    if (watch->listen.phase != PHASE_ON_CPU)
        return;
    const struct capture result = capture(listener, snapshot);
    /* Which system call it is, and so whether that argument is a futex, only /proc can tell. */
    watch->listen.sighting = (struct sighting){result.needs_stop ? 0 : result.token, THREAD_BLOCKED,
                                               -1, registers_first_argument(&snapshot->registers)};
    watch->listen.sighted_ns = snapshot->time_ns;
}

void listening_stopped(struct listener *listener, struct watch *watch, struct sighting sighting)
{
    pay_owed(listener, watch, THREAD_RUNNABLE, sighting);
    if (sighting.state == THREAD_BLOCKED)
        pay_owed(listener, watch, THREAD_BLOCKED, sighting);
    remember(listener, watch, sighting);
    if (watch->listen.phase != PHASE_ON_CPU) {
        watch->listen.sighting = sighting;
        watch->listen.sighted_ns = watch->listen.since_ns;
        /* perf reports the stop itself as sleep. */
        watch->listen.phase = sighting.state == THREAD_BLOCKED ? PHASE_ASLEEP : PHASE_PREEMPTED;
    }
}

void listening_exec(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    advance(listener, watch, time_ns);
    watch->listen.phase = PHASE_ON_CPU;
    watch->listen.sighting = (struct sighting){0};
    sampler_forget_program(watch);
    look_close_files(listener->sampler, watch);
    /* A program's start is mostly kernel time, so waiting for the miss would only waste it. */
    watch->listen.missed_ns = time_ns;
    if (!listener->sees_kernel && !watch->look.is_on && !watch->stop_is_pending &&
        sampler_may_stop(listener->sampler, watch))
        looking_begin(listener->sampler, watch, time_ns);
}

/* From its waking to its turn on a CPU a thread is runnable, but has no switch record to say so.
 * The scheduler counts that time; it is taken off the thread's next sleeps. */
static void measure_wake_delay(struct listener *listener, struct watch *watch)
{
    struct proc_schedule schedule;
    const uint64_t interval = (uint64_t)interval_of(listener);
    uint64_t *const explained_ns = &watch->listen.explained_waiting_ns;
    watch->listen.wake_delay_is_due = false;
    if (!look_read_schedule(listener->sampler, watch, &schedule))
        return;
    if (!watch->listen.has_waiting_base)
        *explained_ns = schedule.waiting_ns;
    watch->listen.has_waiting_base = true;
    const uint64_t ticks =
        (schedule.waiting_ns - MIN(*explained_ns, schedule.waiting_ns)) / interval;
    *explained_ns += ticks * interval;
    watch->listen.wake_delay_ticks += ticks;
}

static void examine_sleeper(struct listener *listener, struct watch *watch, uint64_t now_ns)
{
    struct sampler *const sampler = listener->sampler;
    const uint32_t token = watch->listen.sighting.token;
    struct sighting found = {0};
    watch->listen.was_examined = true;
    if (token) {
        if (!map_find(&listener->calls, token) &&
            look_at_call(sampler, watch, &found) == LOOK_ASLEEP && found.syscall >= 0 &&
            (found.syscall != SYS_futex || found.futex == watch->listen.sighting.futex))
            map_insert(&listener->calls, token)->value = (uint64_t)found.syscall + 1;
        return;
    }
    listener->needed_ns = now_ns;
    const enum look_result result = look_at_sleeper(sampler, watch, &found);
    if (result == LOOK_ASLEEP) {
        watch->listen.sighting = found;
        watch->listen.sighted_ns = clock_now_ns();
    }
}

static void tick_while_looking(struct listener *listener, struct watch *watch, uint64_t now_ns)
{
    struct sampler *const sampler = listener->sampler;
    const bool is_there = looking_tick(sampler, watch, now_ns);
    const bool is_quiet =
        sampler_ticks_between(sampler, watch->listen.missed_ns, now_ns) >= QUIET_TICKS;
    const bool is_asleep =
        watch->look.last.state == THREAD_BLOCKED &&
        sampler_ticks_between(sampler, watch->look.ran_ns, now_ns) >= QUIET_TICKS;
    watch->listen.may_listen =
        !is_there || watch->is_refused ||
        (is_quiet && (is_asleep || listener_allowance(listener, now_ns) > 0));
}

static void go_back_to_listening(struct listener *listener, struct watch *watch, uint64_t now_ns)
{
    advance(listener, watch, now_ns);
    looking_end(listener->sampler, watch, watch->look.confirmed_ns);
    watch->listen.since_ns =
        watch->listen.phase == PHASE_ON_CPU ? now_ns : watch->look.confirmed_ns;
    watch->listen.may_listen = watch->listen.has_waiting_base = watch->listen.was_examined = false;
}

void listening_tick(struct listener *listener, struct watch *watch, uint64_t now_ns)
{
    struct sampler *const sampler = listener->sampler;
    const enum phase phase = watch->listen.phase;
    if (phase == PHASE_ON_CPU && !listener->sees_kernel) {
        advance(listener, watch, now_ns);
        settle_overdue(listener, watch, now_ns);
    }
    if (watch->look.is_on && watch->listen.may_listen && !watch->stop_is_pending)
        go_back_to_listening(listener, watch, now_ns);
    if (watch->look.is_on) {
        tick_while_looking(listener, watch, now_ns);
        return;
    }

    bool stays_active = phase == PHASE_ON_CPU && !listener->sees_kernel;
    if (sampler_awaits_stop(sampler, watch) || sampler->options->cpu_only) {
        stays_active |= watch->stop_is_pending;
    } else if (phase == PHASE_ASLEEP && !watch->listen.was_examined) {
        examine_sleeper(listener, watch, now_ns);
    } else if (phase == PHASE_PREEMPTED && !watch->listen.sighting.token && watch->listen.cpus) {
        stays_active = !sampler_ticks_between(sampler, watch->listen.since_ns, now_ns);
        if (!stays_active && !stopper_is_following(sampler->stopper, watch->thread->tid))
            sampler_ask_for_stop(sampler, watch);
    }
    if (watch->listen.wake_delay_is_due)
        measure_wake_delay(listener, watch);
    sampler_set_active(sampler, watch, stays_active);
}

void listening_end(struct listener *listener, struct watch *watch, uint64_t time_ns)
{
    struct sampler *const sampler = listener->sampler;
    watch->stop_is_pending = false;
    /* A look made after the end still holds, since the thread had not moved. */
    if (watch->listen.sighted_ns > time_ns && time_ns >= sampler->end_ns)
        watch->listen.sighted_ns = time_ns;
    advance(listener, watch, time_ns);
    settle_overdue(listener, watch, time_ns);
    if (watch->look.is_on) {
        looking_end(sampler, watch, time_ns);
    } else {
        if (listener->is_oversampled) /* its random start stands for the remainder */
            watch->listen.unsampled_ns -= watch->listen.unsampled_ns % interval_of(listener);
        listener->leftover_ns += watch->listen.unsampled_ns + watch->listen.preempted_ns;
        const int64_t ticks = MAX(listener->leftover_ns / interval_of(listener), 0);
        const struct sighting in_kernel = {.state = THREAD_IN_KERNEL};
        const struct sighting nearest =
            watch->listen.kernel_time_was_missed ? in_kernel : watch->last_busy;
        listener->leftover_ns -= ticks * interval_of(listener);
        sampler_count(sampler, watch, nearest, (uint64_t)ticks);
        sampler->result->late_ticks += nearest.token ? (uint64_t)ticks : 0;
    }
    estimate_owed(listener, watch, THREAD_BLOCKED);
    estimate_owed(listener, watch, THREAD_RUNNABLE);
    pay_owed(listener, watch, THREAD_BLOCKED, (struct sighting){0});
    pay_owed(listener, watch, THREAD_RUNNABLE, (struct sighting){0});
}
