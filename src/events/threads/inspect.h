/* What /proc says of a thread now. None of it disturbs the thread. */
#pragma once

#include "events/threads/run_state.h"

enum inspection {
    FOUND_AWAKE, /* on a CPU, or waiting for one */
    FOUND_ASLEEP,
    FOUND_GONE,
};

/* Finds out which files this machine's /proc has. */
void inspect_machine(struct sampler *sampler);
/* Where the kernel keeps no `schedstat`, only the running time is there, and `runs` is 0. */
bool inspect_schedule(struct sampler *sampler, struct watch *watch, struct proc_schedule *out);
/* For a sleeper `out->pc` is 0 if /proc will not say where it is. */
enum inspection inspect_state(struct sampler *sampler, struct watch *watch,
                              struct proc_syscall *out);
/* A thread is on a CPU if it has got one once more often than it has left one. Any other that is
 * awake is called preempted. Needs `schedstat`, and leaves that in `watch->stop.before`. */
enum phase inspect_phase(struct sampler *sampler, struct watch *watch);
/* As `proc_parse_switch_time`. */
uint64_t inspect_switch_time(struct sampler *sampler, struct watch *watch);
/* The CPU that it last ran on; -1 if that is unknown, or if it is stronger than `priority`. */
int inspect_cpu(struct sampler *sampler, struct watch *watch, int priority);
void inspect_close_files(struct sampler *sampler, struct watch *watch);
bool inspect_status(struct sampler *sampler, struct watch *watch, struct proc_status *out);
bool inspect_is_before_exit(struct sampler *sampler, struct watch *watch);
bool inspect_is_killed(struct sampler *sampler, struct watch *watch);
