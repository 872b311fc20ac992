/* Limits the CPU time that profkit spends on looks and stops, and with it their cost to the target.
 * It is a token bucket: a short command, or the first look at many threads, is paid from savings.
 */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

#define BUDGET_MOST_SAVED_NS (40 * NS_PER_MS)
/* One dear look, such as the first at a large library, must not blind profkit for long. */
#define BUDGET_LONGEST_PAUSE_NS (50 * NS_PER_MS)

/* Shares of one core. Threads that are stopped by turns each lose only a part of theirs. */
#define BUDGET_FOR_WAITS 0.02  /* when perf's timer gives the running time */
#define BUDGET_IN_A_FLOOD 0.01 /* of switches, whose records cost the target much already */
#define BUDGET_FOR_ONE_THREAD 0.055
/* Where stops are dear, longer pauses than this would blur the edges of a stall. */
#define BUDGET_BLURRING_PAUSE_NS (1500 * NS_PER_US)
#define BUDGET_FOR_ONE_BLURRED 0.11
#define BUDGET_FOR_SEVERAL 0.14
#define BUDGET_FOR_MANY 0.24   /* nearly all on the search, which the target does not feel */
#define BUDGET_IN_RESERVE 0.01 /* beyond those, for moments that a pause would lose */

/* All zeroes is a full one. */
struct budget {
    double used_ns; /* of the savings; more than all of them is a debt */
    uint64_t noted_ns;
};

/* Notes `spent_ns` of CPU time against `share` of one core. Returns when more may be spent.
 *
 * The pause is as long as the debt, which settles where the share is kept. A pause that paid for
 * the last look alone would depend on what that look found, and so favour whatever comes after it.
 */
static inline uint64_t budget_spend(struct budget *budget, uint64_t now_ns, uint64_t spent_ns,
                                    double share)
{
    const double saved_ns = (double)BUDGET_MOST_SAVED_NS,
                 longest_ns = (double)BUDGET_LONGEST_PAUSE_NS;
    const double earned_ns = (double)time_between(budget->noted_ns, now_ns) * share;
    const double most_ns =
        fmin(fmax(budget->used_ns, saved_ns) + longest_ns * share, saved_ns + longest_ns);
    budget->used_ns = fmin(fmax(budget->used_ns + (double)spent_ns - earned_ns, 0), most_ns);
    budget->noted_ns = MAX(budget->noted_ns, now_ns);
    const double debt_ns = budget->used_ns - saved_ns;
    return debt_ns > 0 ? now_ns + (uint64_t)llround(debt_ns) : 0;
}

static inline double budget_for_one_thread(const struct budget *budget, uint64_t interval_ns)
{
    const uint64_t blurring_ns = MAX(BUDGET_BLURRING_PAUSE_NS, interval_ns);
    return budget->used_ns > (double)(BUDGET_MOST_SAVED_NS + blurring_ns) ? BUDGET_FOR_ONE_BLURRED
                                                                          : BUDGET_FOR_ONE_THREAD;
}
