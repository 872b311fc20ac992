#include "report/sample/call_graph.h"

#include "base/hash.h"
#include "profile/keys.h"
#include "profile/scripts.h"

struct leaf_part {
    uint32_t node, location;
    uint64_t address;
    int64_t count;
};

struct builder {
    struct call_graph *graph;
    struct map callers; /* (thread's node, stack) -> the call site of the stack's innermost frame */
    struct map leaf_counts; /* (leaf, location) -> count */
    VECTOR(uint32_t) pending;
};

static uint32_t intern_node(struct call_graph *graph, const struct call_node *wanted)
{
    const uint64_t hash =
        hash_combine(hash_word(map_pair(wanted->parent, wanted->kind)), wanted->site);
    id_table_for_each (id, &graph->index, hash) {
        struct call_node *const known = &graph->nodes.items[id];
        if (known->parent != wanted->parent || known->kind != wanted->kind ||
            known->site != wanted->site)
            continue;
        if (call_frame_location(graph, wanted->frames[0])->address <
            call_frame_location(graph, known->frames[0])->address)
            known->frames[0] = wanted->frames[0];
        return id;
    }
    const uint32_t id = (uint32_t)graph->nodes.count;
    vector_push(&graph->nodes, *wanted);
    id_table_add(&graph->index, hash, id);
    return id;
}

/* An inlined call has no one address, so its site is its source line. A script has no address at
 * all, so its own time is listed by line too. */
static uint32_t add_location(struct call_graph *graph, uint32_t parent, uint32_t id, bool is_leaf)
{
    const struct profile_location *const location = &graph->profile->locations.items[id];
    for (uint32_t index = MAX(location->line_count, 1); index--;) {
        struct call_node node = {.parent = parent,
                                 .kind = is_leaf && !index ? CALL_LEAF : CALL_SITE,
                                 .function = function_tree_at(&graph->names, location, index),
                                 .site = id,
                                 .frames = {{id, index}}};
        if (index)
            node.site = map_pair(location->lines[index].function, location->lines[index].line);
        else if (is_leaf && scripts_is_location(graph->profile, location))
            node.site = map_pair(location->lines[0].line, node.function);
        else if (is_leaf)
            node.site = node.function;
        parent = intern_node(graph, &node);
    }
    return parent;
}

static uint32_t add_callers(struct builder *builder, uint32_t thread, uint32_t stack)
{
    const struct profile_stack *const stacks = builder->graph->profile->stacks.items;
    const struct map_entry *known = NULL;
    for (; stack && !(known = map_find(&builder->callers, map_pair(thread, stack)));
         stack = stacks[stack].caller)
        vector_push(&builder->pending, stack);
    uint32_t node = known ? (uint32_t)known->value : thread;
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        node = add_location(builder->graph, node, stacks[stack].location, false);
        map_insert(&builder->callers, map_pair(thread, stack))->value = node;
    }
    return node;
}

static void add_sample(struct builder *builder, struct profile_sample sample, int64_t count)
{
    struct call_graph *const graph = builder->graph;
    const uint32_t index = graph->merges_threads ? 0 : graph->threads.of_labels[sample.labels];
    const uint32_t thread = intern_node(
        graph, &(struct call_node){.kind = CALL_THREAD, .function = index, .site = index});
    const struct profile_stack stack = graph->profile->stacks.items[sample.stack];
    const uint32_t unknown = graph->names.nodes.items[graph->names.node_of_stack[0]].function;
    const struct call_node no_stack = {
        .parent = thread, .kind = CALL_LEAF, .function = unknown, .site = unknown};
    const uint32_t leaf =
        sample.stack
            ? add_location(graph, add_callers(builder, thread, stack.caller), stack.location, true)
            : intern_node(graph, &no_stack);
    graph->nodes.items[leaf].count += count;
    map_insert(&builder->leaf_counts, map_pair(leaf, stack.location))->value += (uint64_t)count;
}

static int compare_parts(const void *left, const void *right)
{
    const struct leaf_part *const a = left, *const b = right;
    return COMPARE(b->count, a->count) ?: COMPARE(a->address, b->address);
}

static void choose_leaf_frames(struct call_graph *graph, const struct map *leaf_counts)
{
    AUTO_VECTOR(struct leaf_part) parts = {0};
    map_for_each (entry, leaf_counts) {
        const uint32_t location = (uint32_t)entry->key;
        vector_push(&parts,
                    {(uint32_t)(entry->key >> 32), location,
                     graph->profile->locations.items[location].address, (int64_t)entry->value});
    }
    vector_sort(&parts, compare_parts);
    vector_for_each (part, &parts) {
        struct call_node *const leaf = &graph->nodes.items[part->node];
        const struct call_frame frame = {part->location, 0};
        if (leaf->frame_count < COUNT_OF(leaf->frames))
            leaf->frames[leaf->frame_count] = frame;
        leaf->frame_count++;
        const struct profile_line first = call_frame_line(graph, leaf->frames[0]);
        const struct profile_line line = call_frame_line(graph, frame);
        leaf->has_many_lines |= line.function != first.function || line.line != first.line;
    }
}

int call_graph_compare(const struct call_graph *graph, const struct call_node *a,
                       const struct call_node *b)
{
    if (a->kind == CALL_THREAD)
        return COMPARE(a->function, b->function);
    const struct named_function *const names = graph->names.functions.items;
    return named_function_compare(&names[a->function], &names[b->function])
               ?: COMPARE(call_frame_location(graph, a->frames[0])->address,
                          call_frame_location(graph, b->frames[0])->address)
               ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->site, b->site);
}

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct call_graph *const graph = context;
    const struct call_node *const a = &graph->nodes.items[*(const uint32_t *)left];
    const struct call_node *const b = &graph->nodes.items[*(const uint32_t *)right];
    return COMPARE(b->count, a->count) ?: call_graph_compare(graph, a, b);
}

static void link_children(struct call_graph *graph)
{
    struct call_node *const nodes = graph->nodes.items;
    for (uint32_t id = (uint32_t)graph->nodes.count - 1; id > 0; id--) {
        struct call_node *const parent = &nodes[nodes[id].parent];
        parent->count += nodes[id].count;
        nodes[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    AUTO_VECTOR(uint32_t) children = {0};
    vector_for_each (parent, &graph->nodes) {
        children.count = 0;
        for (uint32_t id = parent->first_child; id; id = nodes[id].next_sibling)
            vector_push(&children, id);
        if (children.count < 2)
            continue;
        qsort_r(children.items, children.count, sizeof(uint32_t), compare_siblings, graph);
        parent->first_child = 0;
        for (size_t i = children.count; i--;) {
            nodes[children.items[i]].next_sibling = parent->first_child;
            parent->first_child = children.items[i];
        }
    }
}

void call_graph_init(struct call_graph *graph, const struct profile *profile)
{
    *graph = (struct call_graph){.profile = profile,
                                 .merges_threads =
                                     profile_property_number(profile, PROPERTY_MERGE_THREADS) != 0};
    profile_find_value_type(profile, VALUE_SAMPLES, &graph->column);
    function_tree_add(&graph->names, profile, NULL, NULL);
    profile_threads_init(&graph->threads, profile);
    vector_resize(&graph->nodes, 1);
    struct builder builder = {graph};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t count = profile_sample_values(profile, i)[graph->column];
        if (count)
            add_sample(&builder, profile->samples.items[i], count);
    }
    choose_leaf_frames(graph, &builder.leaf_counts);
    link_children(graph);
    map_deinit(&builder.callers);
    map_deinit(&builder.leaf_counts);
    vector_deinit(&builder.pending);
}

void call_graph_deinit(struct call_graph *graph)
{
    function_tree_deinit(&graph->names);
    profile_threads_deinit(&graph->threads);
    vector_deinit(&graph->nodes);
    id_table_deinit(&graph->index);
}
