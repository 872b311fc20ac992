/* The layout of macOS's `sample`, which other programs parse: every space counts. */
#include "base/text.h"
#include "profile/keys.h"
#include "profile/scripts.h"
#include "report/format.h"
#include "report/report.h"
#include "report/sample/parts.h"

#include <ctype.h>
#include <inttypes.h>

enum { LEAST_LISTED = 5 };

/* The run-time entry of the real function around a frame, or 0. */
static uint64_t function_start(const struct call_graph *graph, struct call_frame frame)
{
    const struct profile *const profile = graph->profile;
    const struct profile_location *const location = call_frame_location(graph, frame);
    if (!location->line_count)
        return 0;
    const uint64_t start =
        profile->functions.items[location->lines[location->line_count - 1].function].start;
    return start ? start + profile->mappings.items[location->mapping].bias : 0;
}

enum address_part { PART_OFFSET, PART_IMAGE_OFFSET, PART_ADDRESS };

static void write_addresses(const struct call_graph *graph, const struct call_node *node,
                            enum address_part part, FILE *stream)
{
    for (size_t i = 0; i < MIN(MAX(node->frame_count, 1), COUNT_OF(node->frames)); i++) {
        const struct profile_location *const at = call_frame_location(graph, node->frames[i]);
        const uint64_t start = function_start(graph, node->frames[i]);
        if (i)
            fputc(',', stream);
        if (part == PART_OFFSET) /* a cold part can lie before the entry */
            fprintf(stream, "%" PRId64, start ? (int64_t)(at->address - start) : 0);
        else if (part == PART_IMAGE_OFFSET)
            fprintf(stream, "0x%" PRIx64,
                    at->address - graph->profile->mappings.items[at->mapping].start);
        else
            fprintf(stream, "0x%" PRIx64, at->address);
    }
    if (node->frame_count > COUNT_OF(node->frames))
        fputs(",...", stream);
}

/* The tools that read this layout join frames with semicolons. */
static void write_function(const struct named_function *function, FILE *stream)
{
    text_write_escaped(stream, function->name, ";");
    format_image(function, stream);
}

static void write_frame(const struct call_graph *graph, const struct call_node *node, FILE *stream)
{
    const struct profile_location *const location = call_frame_location(graph, node->frames[0]);
    write_function(&graph->names.functions.items[node->function], stream);
    /* A script's frame has zeroes there, since parsers expect its line after an address. */
    if (!location->address && !scripts_is_location(graph->profile, location))
        return;
    if (location->line_count) {
        fputs(" + ", stream);
        write_addresses(graph, node, PART_OFFSET, stream);
    } else if (location->mapping) {
        fprintf(stream, "  load address 0x%" PRIx64 " + ",
                graph->profile->mappings.items[location->mapping].start);
        write_addresses(graph, node, PART_IMAGE_OFFSET, stream);
    }
    fputs("  [", stream);
    write_addresses(graph, node, PART_ADDRESS, stream);
    fputc(']', stream);
    const struct profile_line line = call_frame_line(graph, node->frames[0]);
    const char *const file = graph->profile->functions.items[line.function].file;
    if (line.line && *file && !node->has_many_lines) {
        fputs("  ", stream);
        text_write_escaped(stream, text_base_name(file), NULL);
        fprintf(stream, ":%" PRIu32, line.line);
    }
}

static void write_node(const struct call_graph *graph, const struct call_node *node, FILE *stream)
{
    fprintf(stream, "%" PRId64 " ", node->count);
    if (node->kind != CALL_THREAD)
        write_frame(graph, node, stream);
    else if (graph->merges_threads)
        fputs("Thread_<multiple>: all threads", stream);
    else
        sample_write_thread(graph->profile, &graph->threads.list.items[node->function], stream);
    fputc('\n', stream);
}

static bool has_siblings(const struct call_node *nodes, uint32_t id)
{
    return nodes[id].next_sibling || nodes[nodes[id].parent].first_child != id;
}

/* A loop, as stacks are too deep to recurse on. */
static void write_tree(const struct call_graph *graph, FILE *stream)
{
    const struct call_node *const nodes = graph->nodes.items;
    AUTO_VECTOR(char) prefix = {0};
    for (int i = 0; i < 4; i++)
        vector_push(&prefix, ' ');
    size_t forks = 0; /* ancestors that have siblings */
    fputs("Call graph:\n", stream);
    for (uint32_t id = nodes[0].first_child; id && !ferror(stream);) {
        fwrite(prefix.items, 1, prefix.count, stream);
        write_node(graph, &nodes[id], stream);
        if (nodes[id].first_child) {
            vector_push(&prefix, (char)(nodes[id].next_sibling ? "+!:|"[forks % 4] : ' '));
            vector_push(&prefix, ' ');
            forks += has_siblings(nodes, id);
            id = nodes[id].first_child;
            continue;
        }
        while (!nodes[id].next_sibling && nodes[id].parent) {
            id = nodes[id].parent;
            forks -= has_siblings(nodes, id);
            prefix.count -= 2;
        }
        id = nodes[id].next_sibling;
    }
}

static int compare_counts(const void *left, const void *right, void *graph)
{
    const struct call_node *const a = left, *const b = right;
    return COMPARE(b->count, a->count) ?: call_graph_compare(graph, a, b);
}

static void write_place(const struct call_graph *graph, const struct call_node *place, FILE *stream)
{
    fprintf(stream, "        %" PRId64 "       ", place->count);
    const uint64_t start = function_start(graph, place->frames[0]);
    if (place->kind == CALL_SITE) {
        write_frame(graph, place, stream);
    } else {
        write_function(&graph->names.functions.items[place->function], stream);
        if (start)
            fprintf(stream, " + 0  [0x%" PRIx64 "]", start);
    }
    fputc('\n', stream);
}

/* The count of an entry is that of its places in the tree, not of samples. */
static void write_places(struct call_graph *graph, FILE *stream)
{
    AUTO_VECTOR(struct call_node) places = {0};
    struct map positions[CALL_LEAF + 1] = {0};
    vector_for_each (node, &graph->nodes) {
        if (node->kind == CALL_THREAD)
            continue;
        struct map_entry *const entry = map_insert(
            &positions[node->kind], node->kind == CALL_LEAF ? node->function : node->site);
        if (!entry->value) {
            vector_push(&places, *node);
            vector_last(&places).count = 0;
            entry->value = places.count;
        }
        struct call_node *const place = &places.items[entry->value - 1];
        place->count++;
        if (call_graph_compare(graph, node, place) < 0)
            place->frames[0] = node->frames[0];
    }
    map_deinit(&positions[CALL_SITE]);
    map_deinit(&positions[CALL_LEAF]);
    size_t listed = 0;
    vector_for_each (place, &places)
        if (place->count >= LEAST_LISTED)
            places.items[listed++] = *place;
    if (listed)
        qsort_r(places.items, listed, sizeof *places.items, compare_counts, graph);
    fputs("\nTotal number in stack (recursive counted multiple, when >=5):\n", stream);
    for (size_t i = 0; i < listed; i++)
        write_place(graph, &places.items[i], stream);
}

static void write_top_of_stack(const struct call_graph *graph, FILE *stream)
{
    const struct function_tree *const names = &graph->names;
    AUTO_FREE struct function_value *values =
        function_tree_values(names, graph->profile, graph->column);
    AUTO_FREE uint32_t *order = function_tree_rank(names, values);
    fputs("\nSort by top of stack, same collapsed (when >= 5):\n", stream);
    for (const uint32_t *id = order; *id && values[*id].self >= LEAST_LISTED; id++) {
        fputs("        ", stream);
        write_function(&names->functions.items[*id], stream);
        fprintf(stream, "        %" PRId64 "\n", values[*id].self);
    }
}

static int compare_images(const void *left, const void *right)
{
    const struct profile_mapping *const a = left, *const b = right;
    return COMPARE(a->start, b->start) ?: strcmp(a->path, b->path);
}

static void write_image(const struct profile_mapping *image, FILE *stream)
{
    char first[24], last[24];
    snprintf(first, sizeof first, "0x%" PRIx64, image->start);
    snprintf(last, sizeof last, "0x%" PRIx64, image->limit - (image->limit > image->start));
    fprintf(stream, "%18s - %18s %c", first, last, image->kind == MAPPING_EXECUTABLE ? '+' : ' ');
    text_write_escaped(stream, text_base_name(image->path), NULL);
    fputs(" (0) <", stream);
    for (const char *digit = image->build_id; isxdigit((unsigned char)*digit); digit++)
        fputc(toupper((unsigned char)*digit), stream);
    fputs("> ", stream);
    text_write_escaped(stream, image->path, NULL);
    fputc('\n', stream);
}

static void write_images(const struct profile *profile, FILE *stream)
{
    AUTO_VECTOR(struct profile_mapping) images = {0};
    for (size_t id = 1; id < profile->mappings.count; id++)
        if (!scripts_is_mapping(&profile->mappings.items[id]))
            vector_push(&images, profile->mappings.items[id]);
    vector_sort(&images, compare_images);
    fputs("\nBinary Images:\n", stream);
    vector_for_each (image, &images)
        write_image(image, stream);
}

void report_sample(const struct profile *profile, FILE *stream)
{
    CLEANUP(call_graph_deinit) struct call_graph graph;
    call_graph_init(&graph, profile);
    sample_write_header(profile, stream);
    write_tree(&graph, stream);
    write_places(&graph, stream);
    write_top_of_stack(&graph, stream);
    write_images(profile, stream);
    sample_write_thread_states(&graph, stream);
}
