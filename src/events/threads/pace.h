/* Tells when a wait began, from looks that are several of the thread's waits apart. The kernel
 * counts its turns on a CPU, so the turns since the last look, at their usual pace, say how long it
 * went on.
 */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "target/proc.h"

/* Looks that are further apart have had a long sleep between them. */
#define PACE_LONGEST_GAP_NS (50 * NS_PER_MS)

/* All zeroes is a start. */
struct pace {
    uint64_t looked_ns;
    struct proc_schedule schedule; /* by then */
    uint64_t turn_ns;              /* from one to the next; it fades */
};

/* Call it at each look. Returns for how long the thread has not run, or 0 if there is no telling.
 */
static inline uint64_t pace_note(struct pace *pace, struct proc_schedule schedule, uint64_t now_ns)
{
    const struct pace last = *pace;
    *pace = (struct pace){now_ns, schedule, last.turn_ns};
    if (!last.looked_ns || schedule.runs <= last.schedule.runs)
        return 0;
    const uint64_t turns = schedule.runs - last.schedule.runs;
    const uint64_t elapsed_ns = time_between(last.looked_ns, now_ns);
    if (turns > 1 && elapsed_ns < PACE_LONGEST_GAP_NS)
        pace->turn_ns = ((last.turn_ns ?: elapsed_ns / turns) * 3 + elapsed_ns / turns) / 4;
    const uint64_t awake_ns = time_between(last.schedule.running_ns + last.schedule.waiting_ns,
                                           schedule.running_ns + schedule.waiting_ns);
    const uint64_t went_on_ns = MAX(awake_ns, turns * last.turn_ns - last.turn_ns / 2);
    return last.turn_ns ? MAX(time_between(went_on_ns, elapsed_ns), 1) : 0;
}
