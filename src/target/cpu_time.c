#include "target/cpu_time.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/proc.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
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

enum { ENOUGH_TEXT = 256 };

/* The numbers that follow `prefix` at the start of a file. */
static bool read_numbers(int fd, const char *prefix, uint64_t *numbers, size_t count)
{
    char text[ENOUGH_TEXT] = {0};
    if (read(fd, text, sizeof text - 1) <= 0 || strncmp(text, prefix, strlen(prefix)) != 0)
        return false;
    char *at = text + strlen(prefix);
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoull(at, &at, 10);
    return true;
}

bool cpu_time_of_cgroup(int directory, uint64_t *ns)
{
    AUTO_CLOSE int fd = openat(directory, "cpu.stat", O_RDONLY | O_CLOEXEC);
    uint64_t microseconds = 0;
    if (!read_numbers(fd, "usage_usec ", &microseconds, 1))
        return false;
    *ns = microseconds * NS_PER_US;
    return true;
}

/* LXCFS replaces the file by one that tells of the container alone. */
bool cpu_time_of_machine(struct machine_time *out)
{
    enum { USER, NICE, SYSTEM, IDLE, WAITING, INTERRUPTS, SOFT_INTERRUPTS, STOLEN, FIELD_COUNT };
    uint64_t steps[FIELD_COUNT];
    AUTO_CLOSE int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    struct statfs system;
    if (fstatfs(fd, &system) != 0 || system.f_type != PROC_SUPER_MAGIC ||
        !read_numbers(fd, "cpu ", steps, FIELD_COUNT))
        return false;
    out->stolen_ns = steps[STOLEN] * proc_stat_step_ns();
    out->busy_ns =
        (steps[USER] + steps[NICE] + steps[SYSTEM] + steps[INTERRUPTS] + steps[SOFT_INTERRUPTS]) *
        proc_stat_step_ns();
    return true;
}

double cpu_time_stolen_part(struct machine_time before, struct machine_time after)
{
    const double busy = (double)time_between(before.busy_ns, after.busy_ns);
    const double stolen = (double)time_between(before.stolen_ns, after.stolen_ns);
    return busy > 0 ? stolen / (busy + stolen) : 0;
}
