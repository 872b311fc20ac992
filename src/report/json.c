#include "base/text.h"
#include "profile/columns_and_labels.h"
#include "profile/function_tree.h"
#include "profile/heap/heap_profile.h"
#include "profile/latency/estimates.h"
#include "report/calls/latency_json.h"
#include "report/facts.h"
#include "report/heap/heap.h"
#include "report/profile_json.h"
#include "report/report.h"
#include "report/timeline/timeline_json.h"

enum { JSON_FORMAT_VERSION = 1 };

static void write_label_units(struct json *json, const struct profile *profile)
{
    CLEANUP(map_deinit) struct map written = {0};
    json_open(json, "label_units", '{');
    vector_for_each (labels, &profile->label_sets)
        vector_for_each (label, labels)
            if (label->unit && !map_insert(&written, (uintptr_t)label->key)->value++)
                json_text(json, label->key, label->unit);
    json_close(json, '}');
}

static void write_header(struct json *json, const struct profile *profile)
{
    json_integer(json, "version", JSON_FORMAT_VERSION);
    json_text(json, "tool", profile_tool(profile));
    json_integer(json, "time_ns", profile->time_ns);
    json_integer(json, "duration_ns", profile->duration_ns);
    json_integer(json, "period", profile->period);
    json_value_types(json, "metrics", profile);
    json_text(json, "default_metric", profile->value_types.items[profile->default_value].name);
    write_label_units(json, profile);
    json_properties(json, "properties", profile);
    CLEANUP(facts_deinit) struct facts facts = {0};
    facts_collect(&facts, profile);
    json_open(json, "warnings", '[');
    vector_for_each (fact, &facts)
        if (fact->is_caveat)
            json_text(json, NULL, fact->text);
    json_close(json, ']');
}

/* `values` has an array for each column. */
static void write_function(struct json *json, const struct profile *profile,
                           const struct function_tree *tree, struct function_value *const *values,
                           uint32_t id)
{
    const struct named_function *const function = &tree->functions.items[id];
    json_text(json, "name", function->name);
    json_text(json, "image", function->image);
    json_text(json, "file", function->file);
    json_integer(json, "line", function->line);
    for (int is_total = 0; is_total <= 1; is_total++) {
        json_open(json, is_total ? "total" : "self", '{');
        for (size_t column = 0; column < profile->value_types.count; column++)
            json_integer(json, profile->value_types.items[column].name,
                         is_total ? values[column][id].total : values[column][id].self);
        json_close(json, '}');
    }
}

static void write_estimated(struct json *json, struct estimated estimated)
{
    if (!estimated.self)
        return;
    json_open(json, "estimated", '{');
    json_boolean(json, "self", estimated.self);
    json_boolean(json, "total", estimated.total);
    json_close(json, '}');
}

/* Fills `positions`: for each function, its index in the array plus one. */
static void write_functions(struct json *json, const struct profile *profile,
                            const struct function_tree *tree, const bool *is_used,
                            uint32_t *positions)
{
    AUTO_VECTOR(struct function_value *) values = {0};
    for (size_t column = 0; column < profile->value_types.count; column++)
        vector_push(&values, function_tree_values(tree, profile, column));
    AUTO_FREE uint32_t *order = function_tree_rank(tree, values.items[profile->default_value]);
    uint32_t count = 0;
    for (; order[count]; count++)
        positions[order[count]] = count + 1;
    for (size_t node = 1; node < tree->nodes.count; node++) {
        const uint32_t id = tree->nodes.items[node].function;
        if (is_used[node] && !positions[id]) {
            order[count++] = id;
            positions[id] = count;
        }
    }
    AUTO_FUNCTION_LATENCIES latencies;
    function_latencies_init(&latencies, tree, profile);
    AUTO_FREE struct estimated *estimates = estimates_by_function(tree, profile);
    json_open(json, "functions", '[');
    for (uint32_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        write_function(json, profile, tree, values.items, order[i]);
        write_estimated(json, estimates[order[i]]);
        json_function_latency(json, profile, &latencies.items[order[i]]);
        json_close(json, '}');
    }
    json_close(json, ']');
    for (size_t column = 0; column < values.count; column++)
        free(values.items[column]);
}

/* Fills `positions` likewise, for each node. */
static void write_stacks(struct json *json, const struct function_tree *tree, const bool *is_used,
                         const uint32_t *function_positions, uint32_t *positions)
{
    json_open(json, "stacks", '[');
    for (uint32_t id = 1, count = 0; id < tree->nodes.count; id++) {
        if (!is_used[id])
            continue;
        const struct function_node node = tree->nodes.items[id];
        positions[id] = ++count;
        json_open(json, NULL, '{');
        json_integer(json, "function", function_positions[node.function] - 1);
        if (node.parent)
            json_integer(json, "caller", positions[node.parent] - 1);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_samples(struct json *json, const struct profile *profile,
                          const struct function_tree *tree, const uint32_t *stack_positions)
{
    json_open(json, "samples", '[');
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample sample = profile->samples.items[i];
        json_open(json, NULL, '{');
        json_integer(json, "stack", stack_positions[tree->node_of_stack[sample.stack]] - 1);
        json_labels(json, "labels", &profile->label_sets.items[sample.labels]);
        json_open(json, "values", '[');
        for (size_t column = 0; column < profile->value_types.count; column++)
            json_integer(json, NULL, profile_sample_values(profile, i)[column]);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void report_json(const struct profile *profile, FILE *stream)
{
    AUTO_FUNCTION_TREE tree = {0};
    function_tree_add(&tree, profile, NULL, NULL);
    AUTO_FREE bool *is_used = memory_zeroed(tree.nodes.count, sizeof *is_used);
    vector_for_each (sample, &profile->samples)
        is_used[tree.node_of_stack[sample->stack]] = true;
    for (size_t id = tree.nodes.count - 1; id > 0; id--)
        is_used[tree.nodes.items[id].parent] |= is_used[id];
    AUTO_FREE uint32_t *function_positions = memory_zeroed(tree.functions.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *stack_positions = memory_zeroed(tree.nodes.count, sizeof(uint32_t));

    struct json json = {stream};
    json_open(&json, NULL, '{');
    write_header(&json, profile);
    write_functions(&json, profile, &tree, is_used, function_positions);
    write_stacks(&json, &tree, is_used, function_positions, stack_positions);
    write_samples(&json, profile, &tree, stack_positions);
    if (text_equal(profile_tool(profile), "sample"))
        json_timeline(&json, profile, &tree);
    if (heap_profile_is(profile))
        json_heap(&json, profile);
    json_close(&json, '}');
    fputc('\n', stream);
}
