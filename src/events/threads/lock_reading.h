/* Hands the sink a lock's holder with its stack. A stack counts only if the thread still owned the
 * lock while it held still, so nothing that ran after the unlock is ever blamed. */
#pragma once

#include "events/threads/run_state.h"

/* As `lock_read_owner`, for a lock of any layout. */
pid_t lock_reading_owner(struct sampler *sampler, pid_t waiter, const struct lock *lock);
/* `holder` may be NULL. */
void lock_reading_count(struct sampler *sampler, struct watch *holder, struct lock_reading reading,
                        struct activity activity);
/* For when the thread gave no stack. It gets its last one with that lock, or else none. */
void lock_reading_estimate(struct sampler *sampler, struct watch *holder,
                           const struct lock_reading *reading);
/* The thread is in a stop. Completes the reading that awaits one, if there is any. */
void lock_reading_answer(struct sampler *sampler, struct watch *watch,
                         const struct stop_finding *finding);
