/* Finds who holds the locks that threads wait for.
 *
 * An owner changes while a waiter sleeps, so it is read again and again, once for each lock. The
 * holder's stack must be of that very moment: perf's samples are not, and locks change hands in
 * microseconds. So a holder that sleeps is looked at, and one that is awake is stopped. */
#pragma once

#include "events/threads/run_state.h"

/* Call it last in a sweep, when the waits are known. */
void holders_sweep(struct sampler *sampler, uint64_t gap_ns);
/* How many ticks may pass until the next sweep. */
uint64_t holders_ticks(const struct sampler *sampler);
/* Whether locks were often let go before their holders could be seen, which favours long holds. */
bool holders_are_fleeting(const struct sampler *sampler);
