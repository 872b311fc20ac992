/* What sysfs says of the CPUs. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct cpu_list {
    int *items;
    size_t count, capacity;
};

bool cpu_list_has(const struct cpu_list *list, int cpu);

/* Appends the CPUs that are listed as online. False if there is no list, or if it is not the
 * kernel's own: LXCFS mounts one over it that numbers a container's CPUs from 0. */
bool cpus_listed_online(struct cpu_list *out);

/* On a hybrid CPU, each kind of core has a PMU of its own. */
struct core_kind {
    char *name; /* "cpu_core", "cpu_atom" */
    uint32_t pmu_type;
    struct cpu_list cpus; /* at least one */
};

struct core_kinds {
    struct core_kind *items;
    size_t count, capacity;
};

/* None where all cores are alike. */
void core_kinds_read(struct core_kinds *out);
void core_kinds_deinit(struct core_kinds *kinds);
