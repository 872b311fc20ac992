#include "events/scope/cpu_account.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/proc.h"

#include <fcntl.h>

static bool read_cgroup(const char *path, uint64_t *ns)
{
    AUTO_CLOSE int directory = -1;
    error_destroy(cgroup_open(path, &directory));
    return cpu_time_of_cgroup(directory, ns);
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
    account->has_machine = cpu_time_of_machine(&account->machine);
    account->is_known =
        read_scheduler(account, &account->reading_ns) || !clock_includes_idle(scope);
}

/* Perf's clock goes on while a hypervisor has taken the CPU. That is known only for the machine. */
static uint64_t without_stolen(uint64_t ns, struct machine_time before, struct machine_time after)
{
    return ns - (uint64_t)((double)ns * cpu_time_stolen_part(before, after));
}

/* Perf's clock stands in where the scheduler's count is missing: in a cgroup of version 1, and once
 * a cgroup or a process has gone. In a process tree either can fall short. The scheduler's loses
 * processes that nobody in the tree waits for; perf's lacks set-uid programs, CPUs that came later,
 * and a part of each switch. */
bool cpu_account_update(struct cpu_account *account, uint64_t clock_ns, uint64_t *span_ns)
{
    const struct machine_time before = account->machine;
    account->has_machine = cpu_time_of_machine(&account->machine);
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
