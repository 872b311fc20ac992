#include "probe/counters/call_tree.h"

struct call_record *call_tree_record(struct call_tree *tree, uint32_t counter)
{
    if (counter >= tree->records.count)
        vector_resize(&tree->records, (size_t)counter + 1);
    return &tree->records.items[counter];
}

static uint32_t find_child(struct call_tree *tree, uint32_t parent, uint32_t counter)
{
    if (parent == CONTEXT_UNPLACED)
        return CONTEXT_UNPLACED;
    const struct map_entry *const known = map_find(&tree->index, map_pair(parent, counter));
    if (known)
        return (uint32_t)known->value;
    if (tree->contexts.count == CALL_TREE_LIMIT)
        return CONTEXT_UNPLACED;
    vector_push(&tree->contexts, {parent, counter});
    map_insert(&tree->index, map_pair(parent, counter))->value = tree->contexts.count;
    return (uint32_t)tree->contexts.count;
}

uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, uint32_t counter,
                       struct call_totals totals)
{
    const uint32_t child = find_child(tree, parent, counter);
    struct call_totals *const sum = child == CONTEXT_UNPLACED
                                        ? &call_tree_record(tree, counter)->unplaced
                                        : &tree->contexts.items[child - 1].totals;
    tree->has_unplaced |= child == CONTEXT_UNPLACED;
    sum->calls += totals.calls;
    sum->elapsed = call_tree_bounded(sum->elapsed + totals.elapsed);
    sum->off_cpu = call_tree_bounded(sum->off_cpu + totals.off_cpu);
    return child;
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_deinit(&tree->contexts);
    vector_for_each (record, &tree->records)
        call_latency_deinit(&record->latency);
    vector_deinit(&tree->records);
    map_deinit(&tree->index);
}
