#include "events/threads/kernel_share.h"

#include <math.h>

static const double DOUBTED_DEVIATIONS = 2;
/* What earlier sightings got wrong is made up within this part of the time so far. */
static const double CATCHING_UP = 0.25;
/* User code that stops hardly ever find is the wrappers of the calls, and stays with them. */
static const double MOST_GROWTH = 3;
static const double MOST_USER_PART = 0.95;

double kernel_share_add(struct kernel_share *share, bool in_kernel, uint64_t weight_ns)
{
    share->seen_ns += (double)weight_ns;
    if (!in_kernel)
        return 0;
    share->seen_in_kernel_ns += (double)weight_ns;
    const double most_ns = (share->seen_ns - share->seen_in_kernel_ns) * MOST_GROWTH;
    const double user_part = share->given_back_ns < most_ns ? share->user_part : 0;
    share->given_back_ns += (double)weight_ns * user_part;
    return user_part;
}

void kernel_share_check(struct kernel_share *share, uint64_t user_ns, uint64_t system_ns,
                        uint64_t tick_ns)
{
    const double ticks = (double)(user_ns + system_ns) / (double)tick_ns;
    if (ticks < 1 || share->seen_in_kernel_ns == 0)
        return;
    const double by_ticks = (double)system_ns / (double)(user_ns + system_ns);
    const double by_stops = share->seen_in_kernel_ns / share->seen_ns;
    const double between = (by_ticks + by_stops) / 2, excess = by_stops - by_ticks;
    const double doubt = DOUBTED_DEVIATIONS * sqrt(between * (1 - between) / ticks);
    /* None of an excess that chance explains, and nearly all of a clear one. */
    const double right_part = excess > doubt ? (excess - doubt * doubt / excess) / by_stops : 0;
    const double behind = right_part - share->given_back_ns / share->seen_in_kernel_ns;
    share->user_part = fmin(fmax(right_part + behind / CATCHING_UP, 0), MOST_USER_PART);
}
