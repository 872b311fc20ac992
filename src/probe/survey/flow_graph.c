#include "probe/survey/flow_graph.h"

static void add_edge(struct flow_graph *graph, uint64_t from, uint64_t to)
{
    struct map_entry *const last = map_insert(&graph->last_edge, to);
    vector_push(&graph->edges, {from, last->value});
    last->value = graph->edges.count;
}

void flow_graph_init(struct flow_graph *graph, const struct code_map *map,
                     const struct code_range *function)
{
    *graph = (struct flow_graph){map, function};
    code_map_for_each_part(part, map, function)
    {
        vector_for_each (transfer, &part->transfers)
            if ((transfer->flow == FLOW_JUMP || transfer->flow == FLOW_BRANCH) &&
                flow_graph_holds(graph, transfer->target))
                add_edge(graph, transfer->address, transfer->target);
    }
}

void flow_graph_deinit(struct flow_graph *graph)
{
    vector_deinit(&graph->edges);
    map_deinit(&graph->last_edge);
    map_deinit(&graph->known);
}

bool flow_graph_holds(const struct flow_graph *graph, uint64_t address)
{
    const struct code_range *const function = graph->function;
    if (address >= function->start && address < function->end)
        return true;
    const struct code_range *const range = code_map_range_at(graph->map, address);
    return range && range->owner != NO_RANGE && range->owner == function->owner;
}

void flow_graph_add(struct flow_graph *graph, uint64_t from, uint64_t to)
{
    const uint64_t start = graph->map->start;
    if (!flow_graph_holds(graph, to) ||
        map_insert(&graph->known, map_pair((uint32_t)(from - start), (uint32_t)(to - start)))
            ->value++)
        return;
    add_edge(graph, from, to);
}

/* Whether a jump leads to the address, or to the end of the padding there. */
static bool is_join(const struct flow_graph *graph, uint64_t address)
{
    for (; !map_find(&graph->last_edge, address); address++)
        if (!flow_graph_holds(graph, address) ||
            (code_map_marks(graph->map, address) & (MARK_START | MARK_FILLER)) == MARK_START)
            return false;
    return true;
}

static void add_predecessors(const void *context, uint64_t address, struct predecessor_list *out)
{
    const struct flow_graph *const graph = context;
    const unsigned marks = code_map_marks(graph->map, address);
    const struct map_entry *const last =
        marks & MARK_ENTERED ? map_find(&graph->last_edge, address) : NULL;
    for (size_t i = last ? last->value : 0; i; i = graph->edges.items[i - 1].next)
        vector_push(out, {graph->edges.items[i - 1].from});
    const uint64_t before = code_map_instruction_before(graph->map, address);
    if (address != graph->function->start && flow_graph_holds(graph, before) &&
        !(code_map_marks(graph->map, before) & MARK_STOPS))
        vector_push(out, {before, marks & MARK_RETURNED_TO && is_join(graph, address)});
}

static struct cursor bytes_at(const void *context, uint64_t address)
{
    const struct flow_graph *const graph = context;
    return code_map_bytes(graph->map, address);
}

static bool is_entrance(const void *context, uint64_t address)
{
    const struct flow_graph *const graph = context;
    const unsigned marks = code_map_marks(graph->map, address);
    return marks & MARK_LANDING_PAD ||
           (marks & MARK_HIDDEN && !map_find(&graph->last_edge, address));
}

struct code_paths flow_graph_paths(const struct flow_graph *graph)
{
    return (struct code_paths){graph->function->start, add_predecessors, bytes_at, is_entrance,
                               graph};
}
