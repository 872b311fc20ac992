#include "report/diff.h"

#include "base/text.h"
#include "report/format.h"

#include <math.h>

static char *describe_side(const struct diff_report *report, enum side which)
{
    const struct compared_side *const side = &report->comparison->sides[which];
    AUTO_FREE char *samples = string_format(", %.0f samples", side->sample_count);
    return string_format("%s (%zu run%s%s)", report->titles[which], side->runs,
                         text_plural(side->runs), report->comparison->is_sampled ? samples : "");
}

static const char *describe_noise(const struct comparison *comparison)
{
    if (comparison->is_exact)
        return "none: the counts are exact";
    if (comparison->sides[SIDE_OLD].runs > 1 && comparison->sides[SIDE_NEW].runs > 1)
        return comparison->is_sampled ? "from sampling and from the runs" : "from the runs";
    return comparison->is_sampled
               ? "from sampling; how runs vary shows only with several a side (OLD... --vs NEW...)"
               : "unknown, and taken as none; it shows only with several runs a side (OLD... --vs "
                 "NEW...)";
}

void diff_collect_facts(const struct diff_report *report, struct facts *facts)
{
    const struct comparison *const comparison = report->comparison;
    vector_push(facts, {"Old", describe_side(report, SIDE_OLD)});
    vector_push(facts, {"New", describe_side(report, SIDE_NEW)});
    vector_push(facts,
                {"Metric", string_format("%s per %s, without callees", comparison->metric.name,
                                         comparison->is_per_second ? "second" : "run")});
    vector_push(facts, {"Noise", string_copy(describe_noise(comparison))});
    vector_for_each (fact, report->caveats)
        vector_push(facts, {fact->label, string_copy(fact->text), true, fact->is_minor});
}

static struct formatted format_growth(const struct change *change)
{
    struct formatted result = {"new"};
    if (change->self[SIDE_OLD] != 0 || change->self[SIDE_NEW] == 0)
        snprintf(result.text, sizeof result.text, "%+.1f%%",
                 format_percent(change_difference(change), fabs(change->self[SIDE_OLD])));
    return result;
}

static char *describe_change(const struct comparison *comparison, const struct change *change)
{
    const char *const unit = comparison->metric.unit;
    return string_format(
        "%s went from %s to %s (%s)",
        change->function ? comparison->tree.functions.items[change->function].name : "the total",
        format_value(change->self[SIDE_OLD], unit).text,
        format_value(change->self[SIDE_NEW], unit).text, format_growth(change).text);
}

static char *describe_failure(const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    const struct change *worst = &comparison->total;
    for (size_t i = comparison->changes.count; i--;)
        if (change_fails(comparison, &comparison->changes.items[i], report->limit))
            worst = &comparison->changes.items[i];
    AUTO_FREE char *what = describe_change(comparison, worst);
    return string_format("Failed: %s, over the limit of %g%%.", what, report->limit);
}

char *diff_conclusion(const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    AUTO_FREE char *total = describe_change(comparison, &comparison->total);
    if (!report->has_limit)
        return string_format("Overall, %s%s.", total,
                             change_is_real(&comparison->total) || comparison->total.noise == 0
                                 ? ""
                                 : ", which is within the noise");
    switch (comparison_judge(comparison, report->limit)) {
    case VERDICT_GROWN:
        return describe_failure(report);
    case VERDICT_UNSURE:
        return string_format(
            "Too few samples to tell: %s, with noise of %s. Profile for longer, or "
            "more runs.",
            total, format_value(comparison->total.noise, comparison->metric.unit).text);
    case VERDICT_PASS:
        break;
    }
    return string_format("Passed: nothing grew by more than %g%% beyond the noise.", report->limit);
}

static bool fails(const struct diff_report *report, const struct change *change)
{
    return report->has_limit && change_fails(report->comparison, change, report->limit);
}

static void write_row(const struct diff_report *report, const struct change *change, FILE *stream)
{
    const char *const unit = report->comparison->metric.unit;
    const double difference = change_difference(change);
    const char *const word = fails(report, change)     ? "FAIL"
                             : !change_is_real(change) ? "~"
                             : difference > 0          ? "more"
                                                       : "less";
    AUTO_FREE char *signed_difference =
        string_format("%s%s", difference > 0 ? "+" : "", format_value(difference, unit).text);
    fprintf(stream, "%11s %11s %11s %9s %11s  %-4s  ",
            format_value(change->self[SIDE_OLD], unit).text,
            format_value(change->self[SIDE_NEW], unit).text, signed_difference,
            format_growth(change).text, format_value(change->noise, unit).text, word);
    if (change->function)
        format_function(&report->comparison->tree.functions.items[change->function], stream);
    else
        fputs("TOTAL", stream);
    fputc('\n', stream);
}

void report_diff(const struct diff_report *report, size_t most_rows, FILE *stream)
{
    CLEANUP(facts_deinit) struct facts facts = {0};
    diff_collect_facts(report, &facts);
    vector_for_each (fact, &facts)
        format_field(stream, fact->label, "%s", fact->text);
    fprintf(stream, "\n%11s %11s %11s %9s %11s  %-4s  FUNCTION\n", "OLD", "NEW", "CHANGE",
            "PERCENT", "NOISE", "");
    write_row(report, &report->comparison->total, stream);
    size_t rows = 0, left_out = 0;
    vector_for_each (change, &report->comparison->changes) {
        if (change->self[SIDE_OLD] == 0 && change->self[SIDE_NEW] == 0)
            continue;
        if (!most_rows || rows++ < most_rows || fails(report, change))
            write_row(report, change, stream);
        else
            left_out++;
    }
    if (left_out)
        fprintf(stream, "%65s(%zu more; --limit 0 shows all)\n", "", left_out);
    AUTO_FREE char *conclusion = diff_conclusion(report);
    fputc('\n', stream);
    text_write_escaped(stream, conclusion, NULL);
    fputc('\n', stream);
}
