/* The NUMA nodes that this process may use, in the order in which memories are laid on them. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct node {
    int id;
    struct bitmask *cpus; /* those of its CPUs that are allowed */
};

struct nodes {
    struct node *items; /* none if the kernel offers no NUMA interface */
    size_t count, capacity;
};

/* Leaves out nodes without memory or without an allowed CPU. */
void nodes_init(struct nodes *nodes);
void nodes_deinit(struct nodes *nodes);

/* Memories beyond the last node wrap round. */
static inline const struct node *nodes_of_memory(const struct nodes *nodes, uint64_t memory)
{
    return &nodes->items[memory % nodes->count];
}

/* With `node` NULL the thread may run wherever profkit may. False with errno set. */
bool nodes_bind_thread(const struct node *node, pid_t tid);
