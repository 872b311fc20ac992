/* Opening perf events, and what this kernel lets this user have. */
#pragma once

#include "base/error.h"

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

/* Close-on-exec. Returns -1 with errno set. */
int perf_event_open(struct perf_event_attr *attributes, pid_t pid, int cpu, unsigned long flags);

#define PERF_PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

struct perf_access {
    int errnum;       /* why not even user code of one's own processes can be sampled, or 0 */
    bool sees_kernel; /* samples that land in the kernel are delivered */
};

/* Found by trying, once. */
const struct perf_access *perf_access(void);
/* The error for a refused `perf_event_open`, with its cause and remedy. */
MUST_USE struct error *perf_explain_refusal(int errnum);

/* The online CPUs, rising. The caller frees `*cpus`. */
size_t perf_online_cpus(int **cpus);
