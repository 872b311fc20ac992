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
    const bool has_runs =
        comparison->sides[SIDE_OLD].runs > 1 && comparison->sides[SIDE_NEW].runs > 1;
    if (comparison->is_exact)
        return "none: the counts are exact";
    if (comparison->is_of_own_heap && !comparison->is_sampled && !has_runs)
        return "none from sampling; how runs vary shows only with several a side (OLD... --vs "
               "NEW...)";
    if (comparison->is_of_latency && !has_runs)
        return "from the calls; how runs vary shows only with several a side (OLD... --vs NEW...)";
    if (comparison->is_of_latency)
        return "from the calls and from the runs";
    if (has_runs)
        return comparison->is_sampled ? "from sampling and from the runs" : "from the runs";
    return comparison->is_sampled
               ? "from sampling; how runs vary shows only with several a side (OLD... --vs NEW...)"
               : "unknown, and taken as none; it shows only with several runs a side (OLD... --vs "
                 "NEW...)";
}

static char *describe_metric(const struct comparison *comparison)
{
    AUTO_FREE char *metric = format_metric(&comparison->metric);
    if (!comparison->is_of_latency)
        return string_format("%s per %s, %s callees", metric,
                             comparison->is_per_second ? "second" : "run",
                             comparison->judges_callees ? "with" : "without");
    if (comparison->latency.statistic.kind != STATISTIC_PERCENTILE)
        return string_format("%s of a call's length, with callees", metric);
    return string_format("%s of a call's length, with callees, to within %g%%", metric,
                         100 * LATENCY_PRECISION);
}

/* What the marks in the table mean, where it has them. */
static void explain_marks(const struct comparison *comparison, struct facts *facts)
{
    const struct latency_statistic statistic = comparison->latency.statistic;
    bool has_estimates = false, has_few = false;
    vector_for_each (change, comparison_judged(comparison)) {
        has_estimates |= change_is_estimated(change);
        has_few |= change->standing == STANDING_FEW_CALLS;
    }
    if (has_estimates)
        vector_push(facts,
                    {"Estimated", string_copy("a time after ~ rests on the part of the calls "
                                              "that --light timed, which has no maximum")});
    if (has_few && statistic.kind == STATISTIC_MAX)
        vector_push(facts, {"Few", string_copy("max is a single call, and needs two runs a side")});
    else if (has_few)
        vector_push(facts, {"Few", string_format("%s needs %.0f timed calls a side; with fewer, "
                                                 "only a gross change shows",
                                                 comparison->metric.name,
                                                 latency_statistic_least_calls(statistic))});
}

void diff_collect_facts(const struct diff_report *report, struct facts *facts)
{
    const struct comparison *const comparison = report->comparison;
    vector_push(facts, {"Old", describe_side(report, SIDE_OLD)});
    vector_push(facts, {"New", describe_side(report, SIDE_NEW)});
    vector_push(facts, {"Metric", describe_metric(comparison)});
    vector_push(facts, {"Noise", string_copy(describe_noise(comparison))});
    explain_marks(comparison, facts);
    vector_for_each (fact, report->caveats)
        vector_push(facts, {fact->label, string_copy(fact->text), true, fact->is_minor});
}

/* "-" for a value that is not known. */
static struct formatted format_marked(const struct comparison *comparison, const char *mark,
                                      double value)
{
    struct formatted result = {"-"};
    if (isfinite(value))
        snprintf(result.text, sizeof result.text, "%s%.28s", mark,
                 format_value(value, comparison->metric.unit).text);
    return result;
}

static struct formatted format_side(const struct comparison *comparison,
                                    const struct change *change, enum side side)
{
    return format_marked(comparison, change->is_estimated[side] ? "~" : "",
                         change_value(change, side));
}

static struct formatted format_growth(const struct change *change)
{
    if (isnan(change_difference(change)))
        return (struct formatted){"-"};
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
    AUTO_FREE char *subject = change->is_of_latency
                                  ? string_format("the %s of %s", comparison->metric.name, name)
                                  : string_copy(change->function ? name : "the total");
    return string_format(
        "%s went from %s to %s (%s)", subject, format_side(comparison, change, SIDE_OLD).text,
        format_side(comparison, change, SIDE_NEW).text, format_growth(change).text);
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
    return change->with_callees && !change->is_of_latency &&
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

static char *describe_overall(const struct diff_report *report)
{
    const struct change *const total = &report->comparison->total;
    AUTO_FREE char *words = describe_change(report, total);
    return string_format(
        "Overall, %s%s.", words,
        change_is_real(total) || total->noise == 0 ? "" : ", which is within the noise");
}

static char *describe_lack_of_calls(const struct comparison *comparison)
{
    if (comparison->latency.statistic.kind == STATISTIC_MAX)
        return string_copy("Too few runs to tell: no function above 1% of the time has a max in "
                           "two runs a side. Profile more runs, without --light.");
    return string_format("Too few calls to tell: no function above 1%% of the time has, on both "
                         "sides, the %.0f timed calls that %s needs. Profile for longer.",
                         latency_statistic_least_calls(comparison->latency.statistic),
                         comparison->metric.name);
}

static char *describe_largest_latency(const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    const struct changes *const changes = &comparison->latency.changes;
    if (changes->count && change_is_real(changes->items)) {
        AUTO_FREE char *words = describe_change(report, changes->items);
        return string_format("The largest change: %s.", words);
    }
    return comparison->latency.heaviest.function
               ? string_format("No function's %s changed beyond the noise.",
                               comparison->metric.name)
               : describe_lack_of_calls(comparison);
}

static char *describe_doubt(const struct diff_report *report)
{
    const struct comparison *const comparison = report->comparison;
    const struct change *const unconfirmed = comparison_needs_runs(comparison, report->limit);
    if (unconfirmed) {
        AUTO_FREE char *words = describe_change(report, unconfirmed);
        return string_format("Too few runs to tell: %s, and runs of one program can differ as "
                             "much. Compare several a side (OLD... --vs NEW...).",
                             words);
    }
    const bool is_of_latency = comparison->is_of_latency;
    const struct change *const change =
        is_of_latency ? &comparison->latency.heaviest : &comparison->total;
    if (is_of_latency && !change->function)
        return describe_lack_of_calls(comparison);
    AUTO_FREE char *words = describe_change(report, change);
    return string_format("%s: %s, with noise of %s. Profile %s, or more runs.",
                         is_of_latency ? "Too noisy to tell" : "Too few samples to tell", words,
                         format_value(change->noise, comparison->metric.unit).text,
                         comparison->is_of_own_heap ? "with a smaller --every" : "for longer");
}

static char *describe_pass(const struct diff_report *report)
{
    size_t unjudged = 0;
    vector_for_each (change, comparison_judged(report->comparison))
        unjudged += change->is_large && change->standing != STANDING_COMPARED;
    AUTO_FREE char *remark =
        string_format(", but %zu function%s above 1%% of the time had too few calls to tell",
                      unjudged, text_plural(unjudged));
    return string_format("Passed: nothing grew by more than %g%% beyond the noise%s.",
                         report->limit, unjudged ? remark : "");
}

char *diff_conclusion(const struct diff_report *report)
{
    if (!report->has_limit)
        return report->comparison->is_of_latency ? describe_largest_latency(report)
                                                 : describe_overall(report);
    if (report->refusal)
        return string_format("Cannot judge: %s. --allow-failed judges it all the same.",
                             report->refusal);
    switch (diff_verdict(report)) {
    case VERDICT_GROWN:
        return describe_failure(report);
    case VERDICT_UNSURE:
        return describe_doubt(report);
    case VERDICT_PASS:
        break;
    }
    return describe_pass(report);
}

const char *diff_standing_name(enum standing standing)
{
    static const char *const names[] = {[STANDING_COMPARED] = "compared",
                                        [STANDING_FEW_CALLS] = "few",
                                        [STANDING_NEW] = "new",
                                        [STANDING_GONE] = "gone",
                                        [STANDING_NO_MAXIMUM] = "none"};
    return names[standing];
}

static const char *judge_in_a_word(const struct diff_report *report, const struct change *change)
{
    if (diff_fails(report, change))
        return "FAIL";
    if (change_is_real(change))
        return change_difference(change) > 0 ? "more" : "less";
    return change->standing == STANDING_COMPARED ? "~" : diff_standing_name(change->standing);
}

static void write_row(const struct diff_report *report, const struct change *change, FILE *stream)
{
    const struct comparison *const comparison = report->comparison;
    const double difference = change_difference(change);
    fprintf(stream, "%11s %11s %11s %9s %11s  %-4s  ",
            format_side(comparison, change, SIDE_OLD).text,
            format_side(comparison, change, SIDE_NEW).text,
            format_marked(comparison, difference > 0 ? "+" : "", difference).text,
            format_growth(change).text, format_marked(comparison, "", change->noise).text,
            judge_in_a_word(report, change));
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
    if (!report->comparison->is_of_latency)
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
    if (!report->comparison->judges_callees && !report->comparison->is_of_latency)
        write_changed_callers(report, most_rows ? MIN(most_rows, MOST_CALLERS) : SIZE_MAX, stream);
    AUTO_FREE char *conclusion = diff_conclusion(report);
    fputc('\n', stream);
    text_write_escaped(stream, conclusion, NULL);
    fputc('\n', stream);
}
