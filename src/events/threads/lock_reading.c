#include "events/threads/lock_reading.h"

/* A thread that has a CPU stops far sooner. */
static const uint64_t QUEUED_NS = 300 * NS_PER_US;

pid_t lock_reading_owner(struct sampler *sampler, pid_t waiter, const struct lock *lock)
{
    if (lock->layout != LOCK_OF_RUNTIME)
        return lock_read_owner(waiter, lock);
    struct thread *const thread = process_tree_thread(sampler->tree, waiter);
    return thread ? sampler->sink->read_runtime_lock(thread, lock->address) : OWNER_UNKNOWN;
}

void lock_reading_count(struct sampler *sampler, struct watch *holder, struct lock_reading reading,
                        struct activity activity)
{
    reading.stretch.activity = activity;
    sampler->sink->count_hold(sampler->sink->context, &reading.lock, reading.owner,
                              holder ? holder->thread : NULL, &reading.stretch);
}

void lock_reading_estimate(struct sampler *sampler, struct watch *holder,
                           const struct lock_reading *reading)
{
    const struct holding_state *const state = &holder->holding;
    lock_reading_count(sampler, holder, *reading,
                       state->awake_lock == reading->lock.id
                           ? state->awake
                           : (struct activity){0, THREAD_RUNNING, -1});
}

void lock_reading_answer(struct sampler *sampler, struct watch *watch,
                         const struct stop_finding *finding)
{
    struct holding_state *const state = &watch->holding;
    AUTO_FREE struct lock_reading *reading = TAKE(state->awaiting);
    if (!reading)
        return;
    if (lock_reading_owner(sampler, reading->waiter, &reading->lock) != reading->owner) {
        sampler->holders.misses += reading->stands_for;
        /* Leaving it out would favour the long holds. */
        if (state->awake_lock == reading->lock.id)
            lock_reading_estimate(sampler, watch, reading);
        return;
    }
    const bool was_queued =
        finding->schedule.waiting_ns > watch->stop.before.waiting_ns + QUEUED_NS;
    state->awake_lock = reading->lock.id;
    state->awake = activity_in_state(finding->activity,
                                     was_queued ? THREAD_RUNNABLE : finding->activity.state);
    lock_reading_count(sampler, watch, *reading, state->awake);
}
