#include "base/text.h"
#include "report/format.h"
#include "report/table_parts.h"
#include "report/tables.h"

#include <regex.h>

/* All calls from one function to another. A stack counts once, however often it has the call. */
struct edge {
    uint32_t caller, callee; /* the caller is 0 at the start of a stack */
    int64_t value;
    size_t on_path; /* during the walk */
};

struct edges {
    VECTOR(struct edge) list;
    struct map positions; /* (caller, callee) -> index + 1 */
};

struct callers_writer {
    const struct function_tree *tree;
    const struct table_options *options;
    struct table_scale scale;
    FILE *stream;
};

static void edges_deinit(struct edges *edges)
{
    vector_deinit(&edges->list);
    map_deinit(&edges->positions);
}

static struct error *compile(const char *pattern, regex_t *out)
{
    const int status = regcomp(out, pattern, REG_EXTENDED | REG_NOSUB);
    if (!status)
        return NULL;
    char reason[100];
    regerror(status, out, reason, sizeof reason);
    return error_usage("--callers takes a regular expression, not '%s': %s", pattern, reason);
}

/* Drops from `order`, which ends with 0, the functions that do not match. A name that is pasted
 * from another report means that function alone, though it may be no regular expression. */
static struct error *choose(const struct function_tree *tree, const char *pattern, uint32_t *order)
{
    bool is_pasted = false;
    for (const uint32_t *id = order; *id && strpbrk(pattern, "([+*"); id++)
        is_pasted |= text_equal(tree->functions.items[*id].name, pattern);
    regex_t expression;
    if (!is_pasted)
        TRY(compile(pattern, &expression));
    size_t count = 0;
    for (const uint32_t *id = order; *id; id++) {
        const char *const name = tree->functions.items[*id].name;
        if (is_pasted ? text_equal(name, pattern) : regexec(&expression, name, 0, NULL, 0) == 0)
            order[count++] = *id;
    }
    order[count] = 0;
    if (!is_pasted)
        regfree(&expression);
    return count ? NULL
                 : error_remedy(error_new("no function matches '%s'", pattern),
                                "'--format top --limit 0' lists the functions.");
}

/* The edge that leads to `node`, or NULL if neither end is chosen. */
static struct edge *edge_to(struct edges *edges, const struct function_tree *tree,
                            const bool *is_chosen, uint32_t node)
{
    const uint32_t callee = tree->nodes.items[node].function;
    const uint32_t caller = tree->nodes.items[tree->nodes.items[node].parent].function;
    if (!is_chosen[caller] && !is_chosen[callee])
        return NULL;
    struct map_entry *const entry = map_insert(&edges->positions, map_pair(caller, callee));
    if (!entry->value) {
        vector_push(&edges->list, {caller, callee});
        entry->value = edges->list.count;
    }
    return &edges->list.items[entry->value - 1];
}

static void collect_edges(struct edges *edges, const struct function_tree *tree,
                          const struct weighed_node *nodes, const bool *is_chosen)
{
    bool is_entering = true;
    for (uint32_t id = nodes[0].first_child; id;) {
        struct edge *const edge = edge_to(edges, tree, is_chosen, id);
        if (edge && is_entering && !edge->on_path++)
            edge->value += nodes[id].total;
        if (is_entering && nodes[id].first_child) {
            id = nodes[id].first_child;
            continue;
        }
        if (edge)
            edge->on_path--;
        is_entering = nodes[id].next_sibling != 0;
        id = nodes[id].next_sibling ?: tree->nodes.items[id].parent;
    }
}

static int compare_edges(const void *left, const void *right, void *context)
{
    const struct named_function *const names = context;
    const struct edge *const a = left, *const b = right;
    return COMPARE(llabs(b->value), llabs(a->value))
               ?: named_function_compare(&names[a->caller], &names[b->caller])
               ?: named_function_compare(&names[a->callee], &names[b->callee]);
}

/* A line up to its name. `total` is that of the function which the block is about. */
static void write_start(const struct callers_writer *writer, int64_t value, int64_t total,
                        const char *relation)
{
    table_write_cells(writer->scale, value, writer->stream);
    fprintf(writer->stream, "%6.1f%%  %s", format_percent((double)value, (double)llabs(total)),
            relation);
}

static void write_function(const struct callers_writer *writer, uint32_t function)
{
    if (function)
        format_short_function(&writer->tree->functions.items[function], writer->options->name_width,
                              writer->stream);
    else
        fputs("(the start of the stack)", writer->stream);
}

struct neighbours {
    VECTOR(const struct edge *) callers, callees;
};

static void write_edges(const struct callers_writer *writer, const struct edge *const *edges,
                        size_t count, bool are_callers, int64_t total)
{
    const size_t shown = MIN(count, writer->options->most_rows ?: count);
    for (size_t i = 0; i < shown; i++) {
        write_start(writer, edges[i]->value, total, are_callers ? "  from  " : "  calls ");
        write_function(writer, are_callers ? edges[i]->caller : edges[i]->callee);
        fputs(edges[i]->caller == edges[i]->callee ? "  (recursion)\n" : "\n", writer->stream);
    }
    if (shown < count)
        fprintf(writer->stream, "%38s(%zu more; --limit 0 shows all)\n", "", count - shown);
}

static void write_block(const struct callers_writer *writer, uint32_t function,
                        struct function_value value, const struct neighbours *neighbours)
{
    fputc('\n', writer->stream);
    table_write_cells(writer->scale, value.total, writer->stream);
    fprintf(writer->stream, "%9s", "");
    write_function(writer, function);
    fputc('\n', writer->stream);
    write_edges(writer, neighbours->callers.items, neighbours->callers.count, true, value.total);
    if (value.self)
        write_start(writer, value.self, value.total, "  self\n");
    write_edges(writer, neighbours->callees.items, neighbours->callees.count, false, value.total);
}

static void write_blocks(const struct callers_writer *writer, const struct edges *edges,
                         const struct function_value *values, const uint32_t *order)
{
    const size_t function_count = writer->tree->functions.count;
    AUTO_FREE struct neighbours *neighbours = memory_zeroed(function_count, sizeof *neighbours);
    vector_for_each (edge, &edges->list) {
        vector_push(&neighbours[edge->callee].callers, edge);
        vector_push(&neighbours[edge->caller].callees, edge);
    }
    const size_t most = writer->options->most_rows ?: SIZE_MAX;
    size_t count = 0;
    for (; order[count]; count++)
        if (count < most)
            write_block(writer, order[count], values[order[count]], &neighbours[order[count]]);
    if (count > most)
        fprintf(writer->stream, "\n%30s(%zu more; --limit 0 shows all)\n", "", count - most);
    for (size_t id = 0; id < function_count; id++) {
        vector_deinit(&neighbours[id].callers);
        vector_deinit(&neighbours[id].callees);
    }
}

struct error *report_callers(const struct profile *profile, const char *pattern,
                             const struct table_options *options, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_FREE struct function_value *values = function_tree_values(&tree, profile, options->column);
    AUTO_FREE uint32_t *order = function_tree_rank_by_total(&tree, values);
    TRY(choose(&tree, pattern, order));
    AUTO_FREE bool *is_chosen = memory_zeroed(tree.functions.count, sizeof *is_chosen);
    for (const uint32_t *id = order; *id; id++)
        is_chosen[*id] = true;
    AUTO_FREE struct weighed_node *nodes = table_weigh_nodes(&tree, profile, options->column);
    CLEANUP(edges_deinit) struct edges edges = {0};
    collect_edges(&edges, &tree, nodes, is_chosen);
    if (edges.list.count)
        qsort_r(edges.list.items, edges.list.count, sizeof(struct edge), compare_edges,
                tree.functions.items);

    const struct callers_writer writer = {
        &tree, options, table_write_heading(profile, options->column, stream), stream};
    fprintf(stream, "\n%12s %7s %7s  FUNCTION\n", "TOTAL", "TOTAL%", "PART%");
    write_blocks(&writer, &edges, values, order);
    return NULL;
}
