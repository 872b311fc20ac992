#include "events/threads/tree_time.h"

#include "base/clock.h"
#include "base/memory.h"
#include "target/cpu_time.h"

enum { PAUSE_FACTOR = 500 }; /* a large tree is dear to read */

static uint64_t count_now(const struct tree_time *time)
{
    const bool is_reaped = time->launch && time->launch->has_ended;
    if (time->no_children)
        return is_reaped ? 0 : cpu_time_of_process(time->pid);
    return (is_reaped ? 0 : cpu_time_of_tree(time->pid)) + cpu_time_of_ended_commands();
}

void tree_time_begin(struct tree_time *time, pid_t pid, const struct launch *launch,
                     bool no_children)
{
    *time = (struct tree_time){pid, launch, no_children};
    time->at_start_ns = time->latest_ns = count_now(time);
}

void tree_time_read(struct tree_time *time, uint64_t now_ns, uint64_t of_threads_ns)
{
    const bool outlasts_target = time->launch && !time->no_children;
    if (now_ns != UINT64_MAX && (outlasts_target || now_ns < time->next_reading_ns))
        return;
    const uint64_t own_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t count_ns = count_now(time);
    time->next_reading_ns =
        clock_now_ns() + (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - own_cpu_ns) * PAUSE_FACTOR;
    if (count_ns < time->latest_ns)
        return;
    time->latest_ns = count_ns;
    time->of_threads_ns = now_ns == UINT64_MAX && count_ns ? UINT64_MAX : of_threads_ns;
}

uint64_t tree_time_total(const struct tree_time *time, uint64_t of_threads_ns)
{
    const uint64_t total_ns =
        time->latest_ns - time->at_start_ns + time_between(time->of_threads_ns, of_threads_ns);
    /* Orphans, and children that nobody waits for, take their time out of the tree. */
    return time->has_children ? MAX(total_ns, of_threads_ns) : total_ns;
}
