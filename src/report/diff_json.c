/* A comparison for programs; docs/diff.md gives the fields. */
#include "base/json_writer.h"
#include "report/diff.h"

#include <math.h>

enum { JSON_FORMAT_VERSION = 1 };

static void write_pair(struct json *json, const char *key, const double values[SIDE_COUNT])
{
    json_open(json, key, '{');
    json_real(json, "old", values[SIDE_OLD]);
    json_real(json, "new", values[SIDE_NEW]);
    json_close(json, '}');
}

static void write_calls(struct json *json, const struct comparison *comparison,
                        const struct change *change)
{
    json_open(json, "calls", '{');
    json_integer(json, "old", (int64_t)change_histogram(comparison, change, SIDE_OLD)->calls);
    json_integer(json, "new", (int64_t)change_histogram(comparison, change, SIDE_NEW)->calls);
    json_close(json, '}');
    json_text(json, "standing", diff_standing_name(change->standing));
}

static void write_change(struct json *json, const char *key, const struct diff_report *report,
                         const struct change *change)
{
    const double old = change_value(change, SIDE_OLD), difference = change_difference(change);
    json_open(json, key, '{');
    if (change->function) {
        const struct named_function *const function =
            &report->comparison->tree.functions.items[change->function];
        json_text(json, "name", function->name);
        json_text(json, "image", function->image);
        write_pair(json, "self", change->self);
        write_pair(json, "total", change->total);
    }
    if (change->is_of_latency)
        write_calls(json, report->comparison, change);
    json_real(json, "old", old);
    json_real(json, "new", change_value(change, SIDE_NEW));
    json_real(json, "change", difference);
    json_real(json, "percent", difference == 0 ? 0 : old == 0 ? NAN : 100 * difference / fabs(old));
    json_real(json, "noise", change->noise);
    json_boolean(json, "is_real", change_is_real(change));
    json_boolean(json, "is_estimated", change_is_estimated(change));
    json_boolean(json, "fails", diff_fails(report, change));
    json_close(json, '}');
}

static void write_sides(struct json *json, const struct diff_report *report)
{
    for (enum side side = SIDE_OLD; side < SIDE_COUNT; side++) {
        const struct compared_side *const compared = &report->comparison->sides[side];
        json_open(json, side == SIDE_OLD ? "old" : "new", '{');
        json_text(json, "title", report->titles[side]);
        json_integer(json, "runs", (int64_t)compared->runs);
        json_real(json, "samples",
                  report->comparison->is_sampled ? round(compared->sample_count) : NAN);
        json_close(json, '}');
    }
}

static const char *name_verdict(const struct diff_report *report)
{
    if (!report->has_limit)
        return "none";
    if (report->refusal)
        return "refused";
    const enum verdict verdict = diff_verdict(report);
    return verdict == VERDICT_PASS ? "pass" : verdict == VERDICT_GROWN ? "fail" : "unsure";
}

void report_diff_json(const struct diff_report *report, size_t most_rows, FILE *stream)
{
    const struct comparison *const comparison = report->comparison;
    AUTO_FREE char *conclusion = diff_conclusion(report);
    struct json json = {stream};
    json_open(&json, NULL, '{');
    json_integer(&json, "version", JSON_FORMAT_VERSION);
    json_text(&json, "verdict", name_verdict(report));
    json_text(&json, "conclusion", conclusion);
    json_real(&json, "limit", report->has_limit ? report->limit : NAN);
    json_text(&json, "metric", comparison->metric.name);
    json_text(&json, "unit", comparison->metric.unit);
    json_text(&json, "per",
              comparison->is_of_latency   ? "call"
              : comparison->is_per_second ? "second"
                                          : "run");
    json_text(&json, "sort",
              comparison->judges_callees || comparison->is_of_latency ? "total" : "self");
    write_sides(&json, report);
    json_open(&json, "warnings", '[');
    vector_for_each (fact, report->caveats)
        json_text(&json, NULL, fact->text);
    json_close(&json, ']');
    if (comparison->is_of_latency)
        json_real(&json, "total", NAN);
    else
        write_change(&json, "total", report, &comparison->total);
    json_open(&json, "functions", '[');
    size_t rows = 0;
    vector_for_each (change, comparison_judged(comparison))
        if (!most_rows || rows++ < most_rows || diff_fails(report, change))
            write_change(&json, NULL, report, change);
    json_close(&json, ']');
    json_close(&json, '}');
    fputc('\n', stream);
}
