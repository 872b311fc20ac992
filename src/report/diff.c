#include "report/diff.h"

#include "base/text.h"
#include "report/format.h"
#include "report/short_name.h"

#include <math.h>

enum { MOST_CALLERS = 10 };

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
    AUTO_FREE char *metric = format_metric(&comparison->metric);
    vector_push(facts, {"Old", describe_side(report, SIDE_OLD)});
    vector_push(facts, {"New", describe_side(report, SIDE_NEW)});
    vector_push(facts, {"Metric", string_format("%s per %s, %s callees", metric,
                                                comparison->is_per_second ? "second" : "run",
                                                comparison->judges_callees ? "with" : "without")});
    vector_push(facts, {"Noise", string_copy(describe_noise(comparison))});
    vector_for_each (fact, report->caveats)
        vector_push(facts, {fact->label, string_copy(fact->text), true, fact->is_minor});
}

static struct formatted format_growth(const struct change *change)
{
    struct formatted result = {"new"};
    if (change_value(change, SIDE_OLD) != 0 || change_value(change, SIDE_NEW) == 0)
        snprintf(result.text, sizeof result.text, "%+.1f%%",
                 format_percent(change_difference(change), fabs(change_value(change, SIDE_OLD))));
    return result;
}

static char *describe_change(const struct diff_report *report, const struct change *change)
{
    const struct comparison *const comparison = report->comparison;
    AUTO_FREE char *name = short_name(comparison->tree.functions.items[change->function].name,
                                      report->name_width ?: SIZE_MAX);
    const char *const unit = comparison->metric.unit;
    return string_format("%s went from %s to %s (%s)", change->function ? name : "the total",
                         format_value(change_value(change, SIDE_OLD), unit).text,
                         format_value(change_value(change, SIDE_NEW), unit).text,
                         format_growth(change).text);
}

enum verdict diff_verdict(const struct diff_report *report)
{
    if (!report->has_limit)
        return VERDICT_PASS;
    return report->refusal ? VERDICT_UNSURE : comparison_judge(report->comparison, report->limit);
}

bool diff_fails(const struct diff_report *report, const struct change *change)
{
    return report->has_limit && !report->refusal &&
           change_fails(report->comparison, change, report->limit);
}

/* With its callees, a function such as `main` only repeats the total. */
static bool is_everywhere(const struct comparison *comparison, const struct change *change)
{
    const double nearly_all = 0.99;
    return change->with_callees &&
           change->total[SIDE_OLD] >= nearly_all * comparison->total.self[SIDE_OLD] &&
           change->total[SIDE_NEW] >= nearly_all * comparison->total.self[SIDE_NEW];
}

static char *describe_failure(const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    const struct change *worst = &comparison->total;
    const struct changes *const changes = comparison_judged(comparison);
    for (size_t i = changes->count; i--;)
        if (diff_fails(report, &changes->items[i]) &&
            !is_everywhere(comparison, &changes->items[i]))
            worst = &changes->items[i];
    for (size_t i = 0; i < changes->count && !diff_fails(report, worst); i++)
        worst = &changes->items[i];
    AUTO_FREE char *what = describe_change(report, worst);
    return string_format("Failed: %s, over the limit of %g%%.", what, report->limit);
}

char *diff_conclusion(const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    AUTO_FREE char *total = describe_change(report, &comparison->total);
    if (!report->has_limit)
        return string_format("Overall, %s%s.", total,
                             change_is_real(&comparison->total) || comparison->total.noise == 0
                                 ? ""
                                 : ", which is within the noise");
    if (report->refusal)
        return string_format("Cannot judge: %s. --allow-failed judges it all the same.",
                             report->refusal);
    switch (diff_verdict(report)) {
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

static void write_row(const struct diff_report *report, const struct change *change, FILE *stream)
{
    const char *const unit = report->comparison->metric.unit;
    const double difference = change_difference(change);
    const char *const word = diff_fails(report, change) ? "FAIL"
                             : !change_is_real(change)  ? "~"
                             : difference > 0           ? "more"
                                                        : "less";
    AUTO_FREE char *signed_difference =
        string_format("%s%s", difference > 0 ? "+" : "", format_value(difference, unit).text);
    fprintf(stream, "%11s %11s %11s %9s %11s  %-4s  ",
            format_value(change_value(change, SIDE_OLD), unit).text,
            format_value(change_value(change, SIDE_NEW), unit).text, signed_difference,
            format_growth(change).text, format_value(change->noise, unit).text, word);
    if (change->function)
        format_short_function(&report->comparison->tree.functions.items[change->function],
                              report->name_width, stream);
    else
        fputs("TOTAL", stream);
    fputc('\n', stream);
}

/* A function that only calls others has no row, though it may be what has changed. */
static void write_changed_callers(const struct diff_report *report, size_t most, FILE *stream)
{
    const struct comparison *const comparison = report->comparison;
    size_t count = 0;
    vector_for_each (change, &comparison->changes_with_callees) {
        const double own = change->self[SIDE_NEW] - change->self[SIDE_OLD];
        if (!change_is_real(change) || is_everywhere(comparison, change) ||
            2 * fabs(own) > fabs(change_difference(change)))
            continue;
        if (!count)
            fputs("\nWith callees (--sort total compares and gates these):\n", stream);
        if (count++ >= most)
            continue;
        AUTO_FREE char *sentence = describe_change(report, change);
        fputs("  ", stream);
        text_write_escaped(stream, sentence, NULL);
        fputs(".\n", stream);
    }
    if (count > most)
        fprintf(stream, "  (and %zu more)\n", count - most);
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
    vector_for_each (change, comparison_judged(report->comparison)) {
        if (change_value(change, SIDE_OLD) == 0 && change_value(change, SIDE_NEW) == 0)
            continue;
        if (!most_rows || rows++ < most_rows || diff_fails(report, change))
            write_row(report, change, stream);
        else
            left_out++;
    }
    if (left_out)
        fprintf(stream, "%65s(%zu more; --limit 0 shows all)\n", "", left_out);
    if (!report->comparison->judges_callees)
        write_changed_callers(report, most_rows ? MIN(most_rows, MOST_CALLERS) : SIZE_MAX, stream);
    AUTO_FREE char *conclusion = diff_conclusion(report);
    fputc('\n', stream);
    text_write_escaped(stream, conclusion, NULL);
    fputc('\n', stream);
}
