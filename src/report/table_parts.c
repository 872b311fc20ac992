#include "report/table_parts.h"

#include "base/text.h"
#include "profile/latency/estimates.h"
#include "report/facts.h"
#include "report/format.h"
#include "report/heap/limits.h"

#include <math.h>

struct table_scale table_write_heading(const struct profile *profile, size_t column, FILE *stream)
{
    const struct profile_value_type *const type = &profile->value_types.items[column];
    AUTO_FREE char *metric = format_metric(type);
    format_field(stream, "Profile", "%s", facts_subject(profile));
    format_field(stream, "Total", "%s %s",
                 format_value((double)profile_total(profile, column), type->unit).text, metric);
    AUTO_FREE char *error = heap_describe_error(profile, column);
    if (error)
        format_field(stream, "Error", "%s", error);
    facts_write_caveats(profile, stream);
    return (struct table_scale){type->unit, (double)profile_magnitude(profile, column),
                                text_equal(type->unit, UNIT_NANOSECONDS) &&
                                    estimates_exist(profile)};
}

void table_write_cells(struct table_scale scale, int64_t value, FILE *stream)
{
    char text[sizeof(struct formatted) + sizeof ESTIMATE_MARK];
    snprintf(text, sizeof text, "%s%s", scale.is_estimated ? ESTIMATE_MARK : "",
             format_value((double)value, scale.unit).text);
    fprintf(stream, "%12s %6.1f%% ", text, format_percent((double)value, scale.whole));
}

struct weighing {
    const struct function_tree *tree;
    const struct weighed_node *nodes;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct weighing *const weighing = context;
    const struct function_tree *const tree = weighing->tree;
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(weighing->nodes[b].magnitude, weighing->nodes[a].magnitude)
               ?: named_function_compare(&tree->functions.items[tree->nodes.items[a].function],
                                         &tree->functions.items[tree->nodes.items[b].function]);
}

static void sort_children(const struct function_tree *tree, struct weighed_node *nodes)
{
    AUTO_VECTOR(uint32_t) children = {0};
    for (size_t parent = 0; parent < tree->nodes.count; parent++) {
        children.count = 0;
        for (uint32_t id = nodes[parent].first_child; id; id = nodes[id].next_sibling)
            vector_push(&children, id);
        if (children.count < 2)
            continue;
        qsort_r(children.items, children.count, sizeof(uint32_t), compare_nodes,
                &(struct weighing){tree, nodes});
        nodes[parent].first_child = 0;
        for (size_t i = children.count; i--;) {
            nodes[children.items[i]].next_sibling = nodes[parent].first_child;
            nodes[parent].first_child = children.items[i];
        }
    }
}

struct weighed_node *table_weigh_nodes(const struct function_tree *tree,
                                       const struct profile *profile, size_t column)
{
    AUTO_FREE int64_t *own = function_tree_node_values(tree, profile, column);
    struct weighed_node *const nodes = memory_zeroed(tree->nodes.count, sizeof *nodes);
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id > 0; id--) {
        struct weighed_node *const node = &nodes[id];
        struct weighed_node *const parent = &nodes[tree->nodes.items[id].parent];
        node->self = own[id];
        node->total += own[id];
        node->magnitude += fabs((double)own[id]);
        if (node->magnitude == 0)
            continue;
        parent->total += node->total;
        parent->magnitude += node->magnitude;
        node->next_sibling = parent->first_child;
        parent->first_child = id;
    }
    sort_children(tree, nodes);
    return nodes;
}
