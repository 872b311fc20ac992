#include "report/format.h"
#include "report/table_parts.h"
#include "report/tables.h"

/* Further in, a line gives its depth as a number. */
enum { DEEPEST_INDENT = 32 };

struct tree_writer {
    const struct function_tree *tree;
    const struct weighed_node *nodes;
    const struct table_options *options;
    struct table_scale scale;
    FILE *stream;
};

static bool is_shown(const struct tree_writer *writer, double magnitude)
{
    return 100 * magnitude >= writer->options->min_share * writer->scale.whole;
}

static void write_start(const struct tree_writer *writer, int64_t total, int64_t self, size_t depth)
{
    table_write_cells(writer->scale, total, writer->stream);
    if (self)
        table_write_cells(writer->scale, self, writer->stream);
    fprintf(writer->stream, "%*s", (self ? 1 : 22) + 2 * (int)MIN(depth, DEEPEST_INDENT), "");
    if (depth > DEEPEST_INDENT)
        fprintf(writer->stream, "[%zu] ", depth);
}

/* The callee that has all of the node's value, so that one share is true of both; else 0. */
static uint32_t sole_callee(const struct weighed_node *nodes, uint32_t id)
{
    const uint32_t child = nodes[id].first_child;
    return nodes[id].self || nodes[child].next_sibling ? 0 : child;
}

/* Returns the last node of the line. */
static uint32_t write_chain(const struct tree_writer *writer, uint32_t first, size_t depth)
{
    const struct function_node *const calls = writer->tree->nodes.items;
    uint32_t last = first;
    while (sole_callee(writer->nodes, last))
        last = sole_callee(writer->nodes, last);
    write_start(writer, writer->nodes[last].total, writer->nodes[last].self, depth);
    size_t repeats = 1;
    for (uint32_t id = first, next = 0; id; id = next) {
        next = sole_callee(writer->nodes, id);
        if (next && calls[next].function == calls[id].function) {
            repeats++;
            continue;
        }
        const struct named_function *const function =
            &writer->tree->functions.items[calls[id].function];
        format_short_name(function->name, writer->options->name_width, writer->stream);
        if (repeats > 1)
            fprintf(writer->stream, " (x%zu)", repeats);
        repeats = 1;
        if (next)
            fputs(" → ", writer->stream);
        else
            format_image(function, writer->stream);
    }
    fputc('\n', writer->stream);
    return last;
}

/* Callees that are each too small get one line, if together they are not. */
static void write_rest(const struct tree_writer *writer, uint32_t first, size_t depth)
{
    struct weighed_node rest = {0};
    size_t count = 0;
    for (uint32_t id = first; id; id = writer->nodes[id].next_sibling, count++) {
        rest.total += writer->nodes[id].total;
        rest.magnitude += writer->nodes[id].magnitude;
    }
    if (!is_shown(writer, rest.magnitude))
        return;
    write_start(writer, rest.total, 0, depth);
    fprintf(writer->stream, "(%zu more, each below %g%%)\n", count, writer->options->min_share);
}

void report_tree(const struct profile *profile, const struct table_options *options, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_FREE struct weighed_node *nodes = table_weigh_nodes(&tree, profile, options->column);
    const struct tree_writer writer = {
        &tree, nodes, options, table_write_heading(profile, options->column, stream), stream};
    fprintf(stream, "\n%12s %7s %12s %7s  CALL TREE\n", "TOTAL", "TOTAL%", "SELF", "SELF%");
    /* For each depth, the node to write next. Stacks are too deep to recurse on. */
    AUTO_VECTOR(uint32_t) pending = {0};
    vector_push(&pending, nodes[0].first_child);
    while (pending.count && !ferror(stream)) {
        const size_t depth = pending.count - 1;
        const uint32_t id = pending.items[depth];
        if (id && is_shown(&writer, nodes[id].magnitude)) {
            pending.items[depth] = nodes[id].next_sibling;
            vector_push(&pending, nodes[write_chain(&writer, id, depth)].first_child);
            continue;
        }
        if (id)
            write_rest(&writer, id, depth);
        pending.count--;
    }
}
