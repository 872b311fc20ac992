/* Limits the CPU time that profkit spends on looks and stops, and with it their cost to the target.
 * It is a token bucket: a short command, or the first look at many threads, is paid from savings.
 */
#pragma once

#include "base/clock.h"

#include <math.h>

#define BUDGET_MOST_SAVED_NS (40 * NS_PER_MS)
/* One dear look, such as the first at a large library, must not blind profkit for long. */
#define BUDGET_LONGEST_PAUSE_NS (50 * NS_PER_MS)

/* Shares of one core. Threads that are stopped by turns each lose only a part of theirs. */
#define BUDGET_FOR_WAITS 0.02 /* when perf's timer gives the running time */
#define BUDGET_FOR_ONE_THREAD 0.065
#define BUDGET_FOR_SEVERAL 0.14
#define BUDGET_FOR_MANY \
    0.24 /* nearly all of it goes on the search, which the target does not feel */

/* All zeroes is a full one. */
struct budget {
    double used_ns; /* of the savings; more than all of them is a debt */
    uint64_t noted_ns;
};

/* Notes `spent_ns` of CPU time against `share` of one core. Returns when more may be spent. */
static inline uint64_t budget_spend(struct budget *budget, uint64_t now_ns, uint64_t spent_ns,
                                    double share)
{
    const double earned_ns = (double)(now_ns - budget->noted_ns) * share;
    const double used_ns = fmax(budget->used_ns + (double)spent_ns - earned_ns, 0);
    budget->used_ns =
        fmin(used_ns, (double)BUDGET_MOST_SAVED_NS + (double)BUDGET_LONGEST_PAUSE_NS * share);
    budget->noted_ns = now_ns;
    const double debt_ns = budget->used_ns - (double)BUDGET_MOST_SAVED_NS;
    return debt_ns > 0 ? now_ns + (uint64_t)llround(debt_ns / share) : 0;
}
