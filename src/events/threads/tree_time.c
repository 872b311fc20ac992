#include "events/threads/tree_time.h"

#include "events/threads/run_state.h"
#include "target/cpu_time.h"

enum { PAUSE_FACTOR = 500 }; /* a large tree is dear to read */

static uint64_t count_now(const struct sampler *sampler)
{
    const bool is_reaped = sampler->launch && sampler->launch->has_ended;
    return (is_reaped ? 0 : cpu_time_of_tree(sampler->pid)) + cpu_time_of_ended_commands();
}

void tree_time_begin(struct sampler *sampler)
{
    sampler->tree_time.at_start_ns = sampler->tree_time.latest_ns = count_now(sampler);
}

void tree_time_read(struct sampler *sampler, uint64_t now_ns)
{
    struct tree_time *const time = &sampler->tree_time;
    if (now_ns != UINT64_MAX && (sampler->launch || now_ns < time->next_reading_ns))
        return;
    const uint64_t own_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t count_ns = count_now(sampler);
    time->next_reading_ns =
        clock_now_ns() + (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - own_cpu_ns) * PAUSE_FACTOR;
    if (count_ns < time->latest_ns)
        return;
    time->latest_ns = count_ns;
    time->of_threads_ns =
        now_ns == UINT64_MAX && count_ns ? UINT64_MAX : sampler->cpu_of_threads_ns;
}

uint64_t tree_time_total(const struct sampler *sampler)
{
    const struct tree_time *const time = &sampler->tree_time;
    const uint64_t total_ns = time->latest_ns - time->at_start_ns +
                              time_between(time->of_threads_ns, sampler->cpu_of_threads_ns);
    /* Orphans, and children that nobody waits for, take their time out of the tree. */
    return time->has_children ? MAX(total_ns, sampler->cpu_of_threads_ns) : total_ns;
}
