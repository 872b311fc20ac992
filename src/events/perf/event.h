/* Opening perf events, and what this kernel lets this user have. */
#pragma once

#include "base/error.h"
#include "events/perf/cpus.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct perf_event_kind {
    uint32_t type;
    uint64_t config;
};

/* By perf's own names: "cycles", "cpu-clock", "page-faults", "L1-dcache-load-misses", "r01c2".
 * '_' may stand for '-'. */
bool perf_event_by_name(const char *name, struct perf_event_kind *out);

/* Close-on-exec. A raw event goes to the PMU of that CPU. Returns -1 with errno set. */
int perf_event_open(const struct perf_event_attr *attributes, pid_t pid, int cpu,
                    unsigned long flags);

/* Among a sample's kernel frames, this stands for the code of a virtual machine. */
#define PERF_FRAME_GUEST ((uint64_t)PERF_CONTEXT_GUEST)

#define PERF_PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

struct perf_access {
    int errnum;       /* why not even user code of one's own processes can be sampled, or 0 */
    bool sees_kernel; /* samples that land in the kernel are delivered */
};

/* Found by trying, once. */
const struct perf_access *perf_access(void);
/* The error for a refused `perf_event_open`, with its cause and remedy. */
MUST_USE struct error *perf_explain_refusal(int errnum);

/* The CPUs that a thread may run on, rising; at least one. Where the online list is false they are
 * found by trying, and an ordinary user then gets the offline ones too. The caller frees `*cpus`.
 */
size_t perf_online_cpus(int **cpus);
/* Appends the CPUs that cannot count an event that another kind of core can. */
void perf_cpus_without_event(const struct perf_event_kind *event, struct cpu_list *out);
/* The warning that such CPUs call for, or NULL if there are none. The caller frees it. */
char *perf_warn_of_cpus_without_event(const struct perf_event_kind *event, const char *name);
