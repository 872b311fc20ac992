#include "target/cpu_time.h"

#include "base/clock.h"
#include "target/proc.h"

#include <sys/resource.h>
#include <unistd.h>

/* The kernel has three clocks for each process, of which the C library names only the last. */
enum cpu_clock { CLOCK_OF_ALL_TICKS, CLOCK_OF_USER_TICKS, CLOCK_OF_SCHEDULER };

static uint64_t read_cpu_clock(pid_t pid, enum cpu_clock which)
{
    return clock_read_ns((clockid_t)(~(unsigned)pid << 3 | which));
}

uint64_t cpu_time_of_process(pid_t pid)
{
    return read_cpu_clock(pid, CLOCK_OF_SCHEDULER);
}

struct cpu_ticks cpu_time_by_ticks(pid_t pid)
{
    const uint64_t user_ns = read_cpu_clock(pid, CLOCK_OF_USER_TICKS);
    const uint64_t all_ns = read_cpu_clock(pid, CLOCK_OF_ALL_TICKS);
    return (struct cpu_ticks){user_ns, all_ns - MIN(user_ns, all_ns)};
}

uint64_t cpu_time_tick_ns(void)
{
    struct timespec step = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    return (uint64_t)MAX(step.tv_nsec, 1);
}

static struct proc_stat stat_of(pid_t pid)
{
    AUTO_FREE char *text = proc_read(pid, "stat");
    struct proc_stat stat = {0};
    if (text)
        proc_parse_stat(text, &stat);
    return stat;
}

uint64_t cpu_time_of_tree(pid_t pid)
{
    AUTO_FREE struct pid_list pids = {0};
    vector_push(&pids, pid);
    uint64_t total_ns = 0;
    for (size_t i = 0; i < pids.count; i++) {
        const pid_t member = pids.items[i];
        if (member == getpid())
            continue;
        const struct proc_stat stat = stat_of(member);
        /* A sandbox may keep the clocks of other processes to itself. */
        total_ns += (cpu_time_of_process(member) ?: stat.cpu_ns) + stat.reaped_cpu_ns;
        proc_list_children(member, &pids);
    }
    return total_ns;
}

static uint64_t ns_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

uint64_t cpu_time_of_ended_commands(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return ns_of(usage.ru_utime) + ns_of(usage.ru_stime);
}
