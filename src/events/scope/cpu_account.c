#include "events/scope/cpu_account.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/cpu_time.h"
#include "target/proc.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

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

/* LXCFS replaces the file by one that tells of the container alone. */
static bool read_machine(struct machine_time *out)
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

static bool read_cgroup(const char *path, uint64_t *ns)
{
    AUTO_CLOSE int directory = -1;
    error_destroy(cgroup_open(path, &directory));
    AUTO_CLOSE int fd = openat(directory, "cpu.stat", O_RDONLY | O_CLOEXEC);
    uint64_t microseconds = 0;
    if (!read_numbers(fd, "usage_usec ", &microseconds, 1))
        return false;
    *ns = microseconds * NS_PER_US;
    return true;
}

static bool read_scheduler(const struct cpu_account *account, uint64_t *ns)
{
    const struct scope *const scope = &account->scope;
    if (scope->kind == SCOPE_MACHINE) {
        *ns = account->has_machine ? account->machine.busy_ns : *ns;
        return account->has_machine;
    }
    if (scope->kind == SCOPE_CGROUP)
        return read_cgroup(scope->cgroup, ns);
    if (scope->no_children) {
        *ns = cpu_time_of_process(scope->pid);
        return true;
    }
    *ns = cpu_time_of_tree(scope->pid) +
          (scope->kind == SCOPE_COMMAND ? cpu_time_of_ended_commands() : 0);
    return true;
}

/* Perf's clock also runs while a CPU is idle, and idle CPUs belong to the root cgroup. */
static bool clock_includes_idle(const struct scope *scope)
{
    if (scope->kind != SCOPE_CGROUP)
        return scope->kind == SCOPE_MACHINE;
    AUTO_CLOSE int directory = -1;
    error_destroy(cgroup_open(scope->cgroup, &directory));
    /* Only the root has this file, in version 1. */
    return faccessat(directory, "release_agent", F_OK, 0) == 0;
}

void cpu_account_init(struct cpu_account *account, const struct scope *scope)
{
    *account = (struct cpu_account){*scope};
    account->has_machine = read_machine(&account->machine);
    account->is_known =
        read_scheduler(account, &account->reading_ns) || !clock_includes_idle(scope);
}

/* Perf's clock goes on while a hypervisor has taken the CPU. That is known only for the machine. */
static uint64_t without_stolen(uint64_t ns, struct machine_time before, struct machine_time after)
{
    const double busy = (double)time_between(before.busy_ns, after.busy_ns);
    const double stolen = (double)time_between(before.stolen_ns, after.stolen_ns);
    return busy > 0 ? ns - (uint64_t)((double)ns * stolen / (busy + stolen)) : ns;
}

/* Perf's clock stands in where the scheduler's count is missing: in a cgroup of version 1, and once
 * a cgroup or a process has gone. In a process tree either can fall short. The scheduler's loses
 * processes that nobody in the tree waits for; perf's lacks set-uid programs, CPUs that came later,
 * and a part of each switch. */
bool cpu_account_update(struct cpu_account *account, uint64_t clock_ns, uint64_t *span_ns)
{
    const struct machine_time before = account->machine;
    account->has_machine = read_machine(&account->machine);
    const uint64_t clocked_ns =
        without_stolen(time_between(account->clock_ns, clock_ns), before, account->machine);
    account->clock_ns = clock_ns;
    account->clocked_ns += scope_follows_threads(&account->scope) ? clocked_ns : 0;
    uint64_t reading_ns = account->reading_ns;
    const bool has_kept_count =
        read_scheduler(account, &reading_ns) && reading_ns >= account->reading_ns;
    account->scheduled_ns += has_kept_count ? reading_ns - account->reading_ns : clocked_ns;
    account->reading_ns = reading_ns;
    *span_ns = MAX(account->scheduled_ns, account->clocked_ns);
    return account->is_known;
}

void cpu_account_next_span(struct cpu_account *account)
{
    account->scheduled_ns = account->clocked_ns = 0;
}
