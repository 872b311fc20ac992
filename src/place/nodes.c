#include "place/nodes.h"

#include <numa.h>

static struct bitmask *allowed_cpus_of(int node)
{
    struct bitmask *const cpus = numa_allocate_cpumask();
    if (numa_node_to_cpus(node, cpus) != 0)
        numa_bitmask_clearall(cpus);
    for (unsigned cpu = 0; cpu < cpus->size; cpu++)
        if (!numa_bitmask_isbitset(numa_all_cpus_ptr, cpu))
            numa_bitmask_clearbit(cpus, cpu);
    return cpus;
}

void nodes_init(struct nodes *nodes)
{
    *nodes = (struct nodes){0};
    if (numa_available() < 0)
        return;
    for (int id = 0; id <= numa_max_node(); id++) {
        if (!numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)id))
            continue;
        struct bitmask *const cpus = allowed_cpus_of(id);
        if (numa_bitmask_weight(cpus))
            vector_push(nodes, {id, cpus});
        else
            numa_bitmask_free(cpus);
    }
}

void nodes_deinit(struct nodes *nodes)
{
    vector_for_each (node, nodes)
        numa_bitmask_free(node->cpus);
    vector_deinit(nodes);
}

bool nodes_bind_thread(const struct node *node, pid_t tid)
{
    return numa_sched_setaffinity(tid, node ? node->cpus : numa_all_cpus_ptr) == 0;
}
