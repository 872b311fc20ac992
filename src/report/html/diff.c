/* A comparison is the same page, with the two sides as its metrics and a site for each function. */
#include "report/diff.h"
#include "report/html/page.h"

static void write_tree(struct json *json, const struct function_tree *tree)
{
    html_write_functions(json, tree);
    json_open(json, "sites", '{');
    json_integers(json, "fn", 0, tree->functions.count, i);
    json_integers(json, "file", 0, tree->functions.count, 0);
    json_integers(json, "line", 0, tree->functions.count, 0);
    json_close(json, '}');
    json_open(json, "frames", '{');
    json_integers(json, "back", 0, tree->nodes.count, i - tree->nodes.items[i].parent);
    json_integers(json, "site", 0, tree->nodes.count, tree->nodes.items[i].function);
    json_close(json, '}');
}

static void write_samples(struct json *json, const struct comparison *comparison)
{
    const struct compared_side *const sides = comparison->sides;
    AUTO_VECTOR(size_t) leaves = {0};
    for (size_t node = 1; node < comparison->tree.nodes.count; node++)
        if (sides[SIDE_OLD].node_sums.items[node] || sides[SIDE_NEW].node_sums.items[node])
            vector_push(&leaves, node);
    json_open(json, "samples", '{');
    json_integers(json, "frame", 0, leaves.count, leaves.items[i]);
    json_open(json, "values", '[');
    for (const struct compared_side *side = sides; side < sides + SIDE_COUNT; side++) {
        json_open(json, NULL, '[');
        vector_for_each (node, &leaves)
            json_real(json, NULL, (double)side->node_sums.items[*node] / side->weight);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_metrics(struct json *json, const struct comparison *comparison)
{
    json_open(json, "metrics", '[');
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        json_open(json, NULL, '{');
        json_text(json, "name", side == SIDE_OLD ? "old" : "new");
        json_text(json, "unit", comparison->metric.unit);
        json_real(json, "total", comparison->total.self[side]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_integer(json, "metric", SIDE_NEW);
}

static void write_changes(struct json *json, const char *key, const struct diff_report *report,
                          const struct changes *changes)
{
    json_open(json, key, '[');
    vector_for_each (change, changes) {
        json_open(json, NULL, '{');
        json_integer(json, "fn", change->function);
        json_real(json, "noise", change->noise);
        json_boolean(json, "isReal", change_is_real(change));
        json_boolean(json, "fails", diff_fails(report, change));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_comparison(struct json *json, const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    AUTO_FREE char *conclusion = diff_conclusion(report);
    json_open(json, "diff", '{');
    json_text(json, "conclusion", conclusion);
    json_open(json, "sampleSizes", '[');
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++)
        json_real(json, NULL, comparison->sides[side].sample_size / comparison->sides[side].weight);
    json_close(json, ']');
    json_text(json, "judged", comparison->judges_callees ? "total" : "self");
    write_changes(json, "self", report, &comparison->changes);
    write_changes(json, "total", report, &comparison->changes_with_callees);
    json_close(json, '}');
}

static void write_estimates(struct json *json, const char *key, const struct comparison *comparison,
                            const struct changes *changes)
{
    AUTO_FREE bool *marks = memory_zeroed(comparison->tree.functions.count, sizeof *marks);
    vector_for_each (change, changes)
        marks[change->function] = change_is_estimated(change);
    json_integers(json, key, 0, comparison->tree.functions.count, marks[i]);
}

static void write_latency_change(struct json *json, const struct diff_report *report,
                                 const struct change *change)
{
    json_open(json, NULL, '{');
    json_integer(json, "fn", change->function);
    json_open(json, "values", '[');
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++)
        json_real(json, NULL, change_value(change, side));
    json_close(json, ']');
    json_integers(json, "isEstimated", 0, SIDE_COUNT, change->is_estimated[i]);
    json_real(json, "noise", change->noise);
    json_boolean(json, "isReal", change_is_real(change));
    json_boolean(json, "fails", diff_fails(report, change));
    json_text(json, "standing", diff_standing_name(change->standing));
    json_close(json, '}');
}

static void write_latency(struct json *json, const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    json_open(json, "latency", '{');
    json_text(json, "metric", comparison->metric.name);
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        json_open(json, side == SIDE_OLD ? "oldHistograms" : "histograms", '[');
        vector_for_each (change, &comparison->latency.changes) {
            json_open(json, NULL, '{');
            html_write_histogram(json, change->function,
                                 change_histogram(comparison, change, side));
            json_close(json, '}');
        }
        json_close(json, ']');
    }
    json_open(json, "changes", '[');
    vector_for_each (change, &comparison->latency.changes)
        write_latency_change(json, report, change);
    json_close(json, ']');
    json_close(json, '}');
}

void report_diff_html(const struct diff_report *report, FILE *stream)
{
    CLEANUP(facts_deinit) struct facts facts = {0};
    diff_collect_facts(report, &facts);
    AUTO_FREE char *subject =
        string_format("%s → %s", report->titles[SIDE_OLD], report->titles[SIDE_NEW]);
    struct json json = {stream};
    html_begin(&json, "diff", subject, &facts);
    write_metrics(&json, report->comparison);
    write_tree(&json, &report->comparison->tree);
    write_samples(&json, report->comparison);
    write_comparison(&json, report);
    json_open(&json, "estimated", '{');
    write_estimates(&json, "self", report->comparison, &report->comparison->changes);
    write_estimates(&json, "total", report->comparison, &report->comparison->changes_with_callees);
    json_close(&json, '}');
    if (report->comparison->is_of_latency)
        write_latency(&json, report);
    html_end(&json);
}
