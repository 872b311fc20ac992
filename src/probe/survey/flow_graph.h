/* The known ways from one instruction to another, within a function and its parts. */
#pragma once

#include "base/map.h"
#include "probe/survey/code_map.h"

struct flow_edge {
    uint64_t from;
    size_t next; /* one more than the index of another edge to the same place, or 0 */
};

struct flow_graph {
    const struct code_map *map;
    const struct code_range *function;
    VECTOR(struct flow_edge) edges;
    struct map last_edge; /* target -> one more than an index */
    struct map known;     /* the pairs of offsets that a computed jump joins */
};

/* It starts with the direct branches. */
void flow_graph_init(struct flow_graph *graph, const struct code_map *map,
                     const struct code_range *function);
void flow_graph_deinit(struct flow_graph *graph);
/* Whether the address is in the function or in one of its parts. */
bool flow_graph_holds(const struct flow_graph *graph, uint64_t address);
void flow_graph_add(struct flow_graph *graph, uint64_t from, uint64_t to);
/* They follow the graph as it grows. */
struct code_paths flow_graph_paths(const struct flow_graph *graph);
