#include "events/threads/holders.h"

#include "base/hash.h"
#include "events/threads/inspect.h"
#include "events/threads/lock_reading.h"
#include "events/threads/stops.h"
#include "events/threads/waits.h"

enum {
    MOST_LOCKS = 4, /* in one sweep; they stand for the others */
    /* Once there are enough readings for a short run, they come half as often, and then half as
     * often again. */
    FIRST_TICKS = 2,
    ENOUGH_READINGS = 1000,
    MANY_READINGS = 2500,
    FREE_STOPS = 32,
    TICKS_BETWEEN_STOPS = 16,
    TOLERATED_MISSES_PART = 16,
    FEW_MISSES = 50,
};

static const uint64_t EAGER_NS = 200 * NS_PER_MS;
/* Going through the waiters then takes a few thousandths of the time. */
static const uint64_t REST_FOR_A_WAITER_NS = 40 * NS_PER_US;

struct contended_lock {
    struct lock lock;
    pid_t waiter; /* one of them */
    uint64_t waiter_count;
};

struct contended_locks {
    struct contended_lock *items;
    size_t count, capacity;
};

static uint64_t ticks_between_readings(const struct holders *holders)
{
    return (uint64_t)FIRST_TICKS << ((holders->readings >= ENOUGH_READINGS) +
                                     (holders->readings >= MANY_READINGS));
}

uint64_t holders_ticks(const struct sampler *sampler)
{
    const struct holders *const holders = &sampler->holders;
    return holders->eager_until_ns > sampler->woke_ns ? ticks_between_readings(holders)
                                                      : UINT64_MAX;
}

bool holders_are_fleeting(const struct sampler *sampler)
{
    const struct holders *const holders = &sampler->holders;
    return holders->misses > MAX(holders->readings / TOLERATED_MISSES_PART, FEW_MISSES);
}

/* Drops the threads that no longer wait for a lock. */
static void find_contended(struct sampler *sampler, struct contended_locks *out)
{
    const struct sample_sink *const sink = sampler->sink;
    struct pid_list *const waiters = &sampler->holders.waiters;
    CLEANUP(map_deinit) struct map positions = {0};
    size_t kept = 0;
    vector_for_each (tid, waiters) {
        struct watch *const watch = sampler_watch(sampler, *tid);
        struct lock lock;
        if (!watch)
            continue;
        const struct activity *const wait = sampler->backend->thread_wait(watch);
        const enum lock_verdict verdict =
            sink->find_lock(sink->context, watch->thread, watch->holding.awaited, &lock);
        const bool waits = wait && wait->object == watch->holding.awaited;
        watch->holding.is_listed = waits && verdict != IS_NO_LOCK;
        if (watch->holding.is_listed)
            waiters->items[kept++] = *tid;
        if (verdict == IS_LOCK && !waits)
            sampler->holders.eager_until_ns = sampler->woke_ns + EAGER_NS;
        /* It will have been decided by the next sweep, and the wait may be a short stall. */
        if (verdict == IS_UNDECIDED)
            sampler->holders.eager_until_ns =
                MAX(sampler->holders.eager_until_ns, sampler->woke_ns + 1);
        if (verdict != IS_LOCK || !waits)
            continue;
        struct map_entry *const position = map_insert(&positions, lock.id);
        if (!position->value) {
            vector_push(out, {lock, *tid});
            position->value = out->count;
        }
        out->items[position->value - 1].waiter_count++;
    }
    waiters->count = kept;
}

/* A frame of variable size may hide the callers from /proc, but not from an earlier stop. */
static struct activity look_at_sleeper(struct sampler *sampler, struct watch *watch,
                                       const struct proc_syscall *call)
{
    struct wait_look look = waits_look(sampler, watch, call);
    if (look.needs_stop)
        look.activity.token =
            stops_recall_site(sampler, look.site, look.activity.token, look.is_in_heap)
                ?: look.activity.token;
    return look.activity;
}

/* False if the holder is awake. */
static bool count_sleeper(struct sampler *sampler, struct watch *holder,
                          struct lock_reading *reading, uint64_t previous_ns)
{
    struct holding_state *const state = &holder->holding;
    struct proc_schedule before, after;
    struct proc_syscall call;
    inspect_schedule(sampler, holder, &before);
    if (stops_is_awaited(sampler, holder) || inspect_state(sampler, holder, &call) != FOUND_ASLEEP)
        return false;
    const bool is_as_before = before.runs && before.runs == state->asleep_runs;
    if (!is_as_before) {
        state->asleep = look_at_sleeper(sampler, holder, &call);
        state->asleep_ns = reading->stretch.start_ns;
    }
    const bool still_holds =
        lock_reading_owner(sampler, reading->waiter, &reading->lock) == reading->owner;
    inspect_schedule(sampler, holder, &after);
    state->asleep_runs = after.runs == before.runs ? after.runs : 0;
    sampler->holders.misses += !still_holds;
    if (!still_holds || after.runs != before.runs)
        return true;
    reading->stretch.extent.is_sequel = is_as_before && state->asleep_ns <= previous_ns;
    if (reading->stretch.extent.is_sequel)
        reading->stretch.extent.from_ns = previous_ns;
    lock_reading_count(sampler, holder, *reading, state->asleep);
    return true;
}

/* A stop lengthens the very hold that others wait for. So of the readings that keep finding one
 * thread awake, each few have one stop. Returns how many this one stands for, which may be none. */
static uint64_t take_turn(const struct holders *holders, struct holding_state *state)
{
    if (holders->read_ns > state->found_awake_ns + EAGER_NS)
        state->awake_streak = 0;
    state->awake_streak += state->found_awake_ns != holders->read_ns;
    state->found_awake_ns = holders->read_ns;
    const uint64_t readings = state->awake_streak <= FREE_STOPS
                                  ? 1
                                  : TICKS_BETWEEN_STOPS / ticks_between_readings(holders);
    return state->awake_streak % readings ? 0 : readings;
}

static void ask_awake_holder(struct sampler *sampler, struct watch *holder,
                             const struct lock_reading *reading)
{
    struct proc_schedule schedule;
    inspect_schedule(sampler, holder, &schedule);
    /* It is still where it was stopped, and another stop would send it to the back of the queue. */
    if (schedule.runs && schedule.runs == holder->stop.at_last.runs && !holder->stop.is_pending) {
        lock_reading_count(sampler, holder, *reading,
                           activity_in_state(holder->stop.last, THREAD_RUNNABLE));
        return;
    }
    struct lock_reading *const awaiting = holder->holding.awaiting;
    if (awaiting && stops_is_awaited(sampler, holder)) {
        if (awaiting->lock.id == reading->lock.id)
            awaiting->stretch.length_ns += reading->stretch.length_ns;
        else
            lock_reading_estimate(sampler, holder, reading);
        return;
    }
    free(TAKE(holder->holding.awaiting));
    holder->holding.awaiting = memory_copy(reading, sizeof *reading);
    if (stops_ask_holder(sampler, holder)) {
        stops_collect(sampler);
    } else {
        free(TAKE(holder->holding.awaiting));
        lock_reading_estimate(sampler, holder, reading);
    }
}

/* Returns whether anything may have changed since the reading at `previous_ns`. */
static bool read_lock(struct sampler *sampler, const struct contended_lock *contended,
                      uint64_t length_ns, uint64_t previous_ns)
{
    const struct watch *const waiter = sampler_watch(sampler, contended->waiter);
    if (!waiter)
        return true;
    const uint64_t now_ns = sampler->holders.read_ns;
    struct lock_reading reading = {contended->lock,
                                   contended->waiter,
                                   lock_reading_owner(sampler, contended->waiter, &contended->lock),
                                   {now_ns, length_ns, .extent = {now_ns, now_ns + NS_PER_US}}};
    sampler->holders.misses += reading.owner == OWNER_NONE;
    if (reading.owner == OWNER_NONE)
        return true;
    struct process *const process = waiter->thread->process;
    const struct thread *const owner =
        process_tree_thread_seen_by(sampler->tree, process, reading.owner);
    if (!owner || (owner->process != process && !reading.lock.is_shared)) {
        lock_reading_count(sampler, NULL, reading, (struct activity){0});
        return false;
    }
    struct watch *const holder = owner->source_data;
    if (count_sleeper(sampler, holder, &reading, previous_ns))
        return !reading.stretch.extent.is_sequel;
    reading.stands_for = take_turn(&sampler->holders, &holder->holding);
    reading.stretch.length_ns *= reading.stands_for;
    if (reading.stands_for)
        ask_awake_holder(sampler, holder, &reading);
    return true;
}

void holders_sweep(struct sampler *sampler, uint64_t gap_ns)
{
    struct holders *const holders = &sampler->holders;
    holders->gap_ns += gap_ns;
    if (holders->gap_ns < ticks_between_readings(holders) * sampler->options->interval_ns ||
        holders->gap_ns < MIN(holders->waiters.count * REST_FOR_A_WAITER_NS, LONGEST_GAP_NS / 2))
        return;
    gap_ns = MIN(holders->gap_ns, MAX(LONGEST_GAP_NS, sampler->options->interval_ns));
    holders->gap_ns = 0;
    if (!holders->waiters.count)
        return;
    AUTO_FREE struct contended_locks locks = {0};
    find_contended(sampler, &locks);
    const uint64_t previous_ns = holders->read_ns;
    holders->read_ns = clock_now_ns();
    const size_t chosen = MIN(locks.count, MOST_LOCKS);
    const size_t first = hash_word(sampler->sweeps) % MAX(locks.count, 1);
    for (size_t i = 0; i < chosen; i++) {
        const struct contended_lock *const lock = &locks.items[(first + i) % locks.count];
        if (read_lock(sampler, lock, gap_ns * lock->waiter_count * locks.count / chosen,
                      previous_ns)) {
            holders->eager_until_ns = sampler->woke_ns + EAGER_NS;
            holders->readings++;
        }
    }
}
