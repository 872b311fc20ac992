/* A jump backwards is not always a loop: compilers put rare paths last, from where they jump back.
 * So a depth-first search numbers the blocks. A loop's head is a block that is reached from one of
 * its own descendants in that search, and its body is the descendants that lead back to it. */
#include "report/dcpi/loops.h"

struct visit {
    uint32_t number, last_descendant; /* from 1, in the order of the search */
    uint32_t successors_seen;
};

static void search_from(const struct block_graph *graph, uint32_t root, struct visit *visits,
                        struct block_list *order)
{
    AUTO_FREE struct block_list path = {0};
    vector_push(&path, root);
    while (path.count) {
        const uint32_t block = vector_last(&path);
        struct visit *const visit = &visits[block];
        if (!visit->number) {
            vector_push(order, block);
            visit->number = (uint32_t)order->count;
        }
        const struct block_list *const successors = &graph->blocks.items[block].successors;
        if (visit->successors_seen == successors->count) {
            visit->last_descendant = (uint32_t)order->count;
            path.count--;
            continue;
        }
        const uint32_t next = successors->items[visit->successors_seen++];
        if (!visits[next].number)
            vector_push(&path, next);
    }
}

static void add_loop_at(struct loops *loops, const struct block_graph *graph,
                        const struct visit *visits, uint32_t head)
{
    const uint32_t id = (uint32_t)loops->all.count;
    const struct loop loop = {loops->of_block[head]};
    AUTO_FREE struct block_list pending = {0};
    vector_push(&pending, head);
    while (pending.count) {
        const uint32_t block = pending.items[--pending.count];
        vector_for_each (from, &graph->blocks.items[block].predecessors) {
            if (loops->of_block[*from] == id || visits[*from].number < visits[head].number ||
                visits[*from].number > visits[head].last_descendant)
                continue;
            loops->of_block[*from] = id;
            vector_push(&pending, *from);
        }
    }
    if (loops->of_block[head] == id)
        vector_push(&loops->all, loop);
}

void loops_init(struct loops *loops, const struct block_graph *graph)
{
    *loops =
        (struct loops){.of_block = memory_zeroed(graph->blocks.count, sizeof *loops->of_block)};
    vector_push(&loops->all, {0});
    AUTO_FREE struct visit *visits = memory_zeroed(graph->blocks.count, sizeof *visits);
    AUTO_FREE struct block_list order = {0};
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        if (!visits[block].number)
            search_from(graph, block, visits, &order);
    vector_for_each (block, &order)
        add_loop_at(loops, graph, visits, *block);
}

void loops_deinit(struct loops *loops)
{
    vector_deinit(&loops->all);
    free(loops->of_block);
}
