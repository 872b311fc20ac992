#include "target/cpu_time.h"

#include "base/clock.h"
#include "target/proc.h"

#include <sys/resource.h>
#include <unistd.h>

uint64_t cpu_time_of_process(pid_t pid)
{
    clockid_t clock = 0;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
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
