/* The kernel's own count of CPU time, in ns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Of all threads that the process has had; 0 if it has gone. */
uint64_t cpu_time_of_process(pid_t pid);

struct cpu_ticks {
    uint64_t user_ns, system_ns;
};

/* The same as the scheduler's ticks found it, in steps of `cpu_time_tick_ns`. */
struct cpu_ticks cpu_time_by_ticks(pid_t pid);
uint64_t cpu_time_tick_ns(void);

/* Of a process, its descendants, and all the children that they have waited for. Orphans, and
 * children that nobody waits for, take their time with them. */
uint64_t cpu_time_of_tree(pid_t pid);
/* Of the commands that profkit has waited for, with the children that those waited for. */
uint64_t cpu_time_of_ended_commands(void);
/* Of the cgroup of version 2 that `directory` is open on. */
bool cpu_time_of_cgroup(int directory, uint64_t *ns);

struct machine_time {
    uint64_t busy_ns, stolen_ns; /* stolen by a hypervisor, from CPUs that had work */
};

bool cpu_time_of_machine(struct machine_time *out);
/* Of the time between two readings for which the CPUs had work. */
double cpu_time_stolen_part(struct machine_time before, struct machine_time after);
