#include "report/diff.h"
#include "base/text.h"
#include "cli/foreign.h"
#include "cli/inputs.h"
#include "cli/output_guard.h"
#include "cli/table_settings.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/diff/latency_changes.h"
#include "profile/ending.h"
#include "profile/epoch_keys.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap/peak_bias.h"
#include "profile/heap/reshape.h"
#include "profile/heap_keys.h"
#include "profile/units.h"

#include <fcntl.h>

struct settings {
    const char *metric, *fail_above, *html, *limit, *sort, *format;
    struct profile_filter filter;
    struct selection_settings within;
    bool per_second, per_run, allows_failed, full_names;
    bool no_args;     /* always so: a comparison shows no command line */
    size_t old_count; /* the operands before --vs, plus one; 0 without it */
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {"vs", 0, OPTION_DIVIDER, FIELD(old_count), NULL, "the files after it are the new runs"},
    {"metric", 0, OPTION_TEXT, FIELD(metric), "NAME",
     "what to compare: wall, cpu, calls, elapsed, p50, p99, an event..."},
    {"fail-above", 0, OPTION_TEXT, FIELD(fail_above), "PERCENT",
     "exit 3 on a larger growth, and 4 if it cannot be told"},
    {"allow-failed", 0, OPTION_FLAG, FIELD(allows_failed), NULL,
     "judge runs whose command failed or was cut short, too"},
    {"sort", 0, OPTION_TEXT, FIELD(sort), "self|total",
     "compare and gate functions without callees (default), or with"},
    {"format", 0, OPTION_TEXT, FIELD(format), "FORMAT", "text (default) or json"},
    {"html", 0, OPTION_TEXT, FIELD(html), "FILE", "also write a differential flame graph"},
    {"per-second", 0, OPTION_FLAG, FIELD(per_second), NULL,
     "compare rates, for recordings of different lengths"},
    {"per-run", 0, OPTION_FLAG, FIELD(per_run), NULL,
     "compare a database's epochs whole, not per second"},
    SAMPLE_FILTER_OPTIONS(FIELD(filter)),
    SELECTION_OPTIONS(FIELD(within)),
    {"limit", 'n', OPTION_TEXT, FIELD(limit), "N", "rows to show (default 30; 0 for all)"},
    {"full-names", 0, OPTION_FLAG, FIELD(full_names), NULL,
     "do not shorten names to fit the terminal"},
    {"no-args", 0, OPTION_FLAG, FIELD(no_args), NULL,
     "leave command lines out, as diff always does"},
    {0},
};

struct job {
    struct text_list paths;
    size_t old_count;
    VECTOR(struct profile *) profiles;
    VECTOR(struct compare_input) inputs;
    struct comparison comparison;
    struct facts caveats;
    struct output_file html;
    bool is_of_latency;
    struct latency_statistic statistic;
};

static void job_deinit(struct job *job)
{
    comparison_deinit(&job->comparison);
    for (size_t i = 0; i < job->profiles.count; i++)
        profile_destroy(job->profiles.items[i]);
    vector_deinit(&job->paths);
    vector_deinit(&job->profiles);
    vector_deinit(&job->inputs);
    facts_deinit(&job->caveats);
    output_file_discard(&job->html);
}

static struct error *divide_sides(const struct settings *settings, struct job *job)
{
    if (!settings->old_count && job->paths.count != 2)
        return error_usage("name two profiles, or put --vs between the old runs and the new");
    job->old_count = settings->old_count ? settings->old_count - 1 : 1;
    if (!job->old_count || job->old_count == job->paths.count)
        return error_usage("--vs needs a profile on each side");
    return NULL;
}

/* Many runs would repeat a caveat, so it is shown once, and only the first few are. */
static void note_caveats(struct job *job, const struct profile *profile, const char *path)
{
    enum { MOST_CAVEATS = 8 };
    CLEANUP(facts_deinit) struct facts facts = {0};
    facts_collect(&facts, profile);
    vector_for_each (fact, &facts) {
        bool is_known = false;
        vector_for_each (known, &job->caveats)
            is_known |= text_ends_with(known->text, fact->text);
        if (!fact->is_caveat || is_known || job->caveats.count > MOST_CAVEATS)
            continue;
        if (job->caveats.count == MOST_CAVEATS)
            vector_push(
                &job->caveats,
                {"Warning", string_copy("There are more; 'profkit report FILE' shows them.")});
        else
            vector_push(&job->caveats, {fact->label, string_format("%s: %s", path, fact->text),
                                        true, fact->is_minor});
    }
}

static struct error *check_alike(const struct compare_input *first,
                                 const struct compare_input *next)
{
    const struct profile_value_type *const a = &first->profile->value_types.items[first->column];
    const struct profile_value_type *const b = &next->profile->value_types.items[next->column];
    if (!text_equal(a->unit, b->unit))
        return error_new("its %s is in %s, not %s", b->name, b->unit, a->unit);
    size_t counts = 0;
    if (profile_count_column(next->profile, next->column, &counts) &&
        text_equal(b->unit, "count") && (counts == next->column) &&
        first->profile->period != next->profile->period &&
        !text_equal(profile_tool(next->profile), TOOL_DCPID))
        return error_new("it was sampled at another interval, so its %s mean something else",
                         b->name);
    return NULL;
}

/* A command does a fixed amount of work; a machine or a service is watched for any time. */
static bool is_open_ended(const struct profile *profile)
{
    return text_equal(profile_tool(profile), TOOL_DCPID) &&
           !text_starts_with(profile_property(profile, PROPERTY_SCOPE) ?: "", "the command ");
}

/* The files of one epoch each hold an image, not a run. */
static struct error *check_own_run(const struct job *job, const struct compare_input *next)
{
    const char *const epoch = profile_property(next->profile, PROPERTY_EPOCH);
    if (!epoch || profile_property(next->profile, PROPERTY_EPOCH_SPAN))
        return NULL;
    vector_for_each (input, &job->inputs)
        if (input->side == next->side && input->profile->time_ns == next->profile->time_ns &&
            text_equal(profile_property(input->profile, PROPERTY_EPOCH) ?: "", epoch))
            return error_remedy(error_new("it is part of the same epoch as another file"),
                                "Name the epoch as a whole: DATABASE/%s.", epoch);
    return NULL;
}

/* Another profiler's file may have a column that is named like a percentile. */
static bool asks_for_latency(const struct profile *profile, const char *metric,
                             struct latency_statistic *statistic)
{
    size_t column = 0;
    return metric && !profile_find_value_type(profile, metric, &column) &&
           latency_statistic_parse(metric, statistic);
}

static struct error *check_latency(const struct settings *settings, const struct profile *profile)
{
    const struct profile_filter *const filter = &settings->filter;
    if (!profile->latency.is_measured)
        return error_remedy(
            error_new("it does not hold the lengths of calls, which --metric %s needs",
                      settings->metric),
            "Record it with 'dappprof --latency --save FILE' or 'perfcnt --latency --save FILE'.");
    if (filter->thread || filter->state || filter->from || filter->to || filter->holders)
        return error_usage("%s is of all threads and the whole run; only --focus and --ignore "
                           "can narrow it, to some functions",
                           settings->metric);
    if (settings->sort && !text_equal(settings->sort, "total"))
        return error_usage("a call's length includes its callees, so %s has no --sort self",
                           settings->metric);
    return NULL;
}

static struct error *add_input(struct job *job, struct settings *settings, struct profile **profile)
{
    const char *const path = job->paths.items[job->inputs.count];
    struct profile_filter filter = settings->filter;
    struct compare_input input = {.side = job->inputs.count < job->old_count ? SIDE_OLD : SIDE_NEW};
    TRY(inputs_check_whole(*profile));
    foreign_profile_finish(profile);
    TRY(profile_convert_units(*profile));
    if (!job->inputs.count)
        job->is_of_latency = asks_for_latency(*profile, settings->metric, &job->statistic);
    if (job->is_of_latency) {
        TRY(check_latency(settings, *profile));
        filter = (struct profile_filter){0};
    }
    if (heap_profile_is(*profile))
        heap_profile_add_mapped_columns(*profile);
    TRY(inputs_choose_metric(*profile, job->is_of_latency ? VALUE_ELAPSED : settings->metric,
                             &filter, &input.column));
    note_caveats(job, *profile, path);
    TRY(profile_filter_cut(&filter, profile));
    if (!filter.holders)
        timeline_deinit(&(*profile)->timeline);
    TRY(profile_filter_apply(&filter, profile));
    if (heap_profile_is(*profile))
        heap_trim_wrappers(profile);
    input.profile = *profile;
    if (!settings->metric)
        settings->metric = input.profile->value_types.items[input.column].name;
    settings->per_second |= !settings->per_run && is_open_ended(input.profile);
    TRY(check_own_run(job, &input));
    vector_push(&job->inputs, input);
    return check_alike(&job->inputs.items[0], &input);
}

static struct error *compare(struct job *job, struct settings *settings)
{
    for (size_t i = 0; i < job->paths.count; i++) {
        vector_push(&job->profiles, NULL);
        TRY(inputs_read(job->paths.items[i], &settings->within, &vector_last(&job->profiles)));
        TRY(error_wrap(add_input(job, settings, &vector_last(&job->profiles)), "cannot compare %s",
                       job->paths.items[i]));
    }
    TRY(comparison_init(&job->comparison, job->inputs.items, job->inputs.count,
                        settings->per_second && !job->is_of_latency));
    job->comparison.metric.name = settings->metric;
    const struct profile_filter *const filter = &settings->filter;
    if (job->is_of_latency)
        comparison_add_latency(&job->comparison, job->inputs.items, job->inputs.count,
                               job->statistic, filter->focus, filter->ignore);
    if (!comparison_judged(&job->comparison)->count &&
        (filter->focus || filter->ignore || filter->thread || filter->state || filter->from ||
         filter->to || filter->holders))
        return error_new("no sample passes the filter");
    return NULL;
}

static uint64_t delay_of(const struct compare_input *input)
{
    return profile_property_number(input->profile, PROPERTY_DELAY_NS);
}

static bool is_inflated_peak(const struct compare_input *input)
{
    const struct profile *const profile = input->profile;
    return heap_profile_is(profile) &&
           text_equal(profile->value_types.items[input->column].name, VALUE_PEAK_SPACE) &&
           heap_peak_bias_of_profile(profile).is_notable;
}

static bool are_inflated_unequally(const struct compare_input *a, const struct compare_input *b)
{
    return a->profile->period != b->profile->period && (is_inflated_peak(a) || is_inflated_peak(b));
}

/* Why the runs cannot be set against each other, or NULL. A rate needs no whole run, and nor do
 * runs that were all given a duration. The caller frees it. */
static char *find_refusal(const struct job *job, bool per_second)
{
    bool has_whole_run = false;
    vector_for_each (input, &job->inputs)
        has_whole_run |= profile_ending(input->profile).kind == ENDING_IS_SUCCESS;
    const enum ending_kind least_refused = per_second      ? ENDING_IS_FAILURE
                                           : has_whole_run ? ENDING_IS_RUNNING
                                                           : ENDING_IS_INTERRUPTION;
    for (size_t i = 0; i < job->inputs.count; i++) {
        const struct ending ending = profile_ending(job->inputs.items[i].profile);
        AUTO_FREE char *words = ending_in_words(ending);
        if (ending.kind >= least_refused)
            return string_format("the command of %s %s, so that is no whole run",
                                 job->paths.items[i], words);
        const char *const shortfall =
            profile_property(job->inputs.items[i].profile, PROPERTY_SHORTFALL);
        if (shortfall)
            return string_format("%s %s", job->paths.items[i], shortfall);
        if (heap_profile_has_losses(job->inputs.items[i].profile))
            return string_format("%s has lost allocations or frees", job->paths.items[i]);
        if (heap_profile_began_unseen(job->inputs.items[i].profile) !=
            heap_profile_began_unseen(job->inputs.items->profile))
            return string_format("only one of %s and %s saw the heap from its start",
                                 job->paths.items[0], job->paths.items[i]);
        if (are_inflated_unequally(&job->inputs.items[i], job->inputs.items))
            return string_format("%s and %s were not made with the same --every, so sampling "
                                 "inflates their peaks unequally",
                                 job->paths.items[0], job->paths.items[i]);
        if (!per_second && delay_of(&job->inputs.items[i]) != delay_of(job->inputs.items))
            return string_format("%s and %s were not made with the same --delay",
                                 job->paths.items[0], job->paths.items[i]);
    }
    return NULL;
}

static char *title_of(const char *const *paths, size_t count)
{
    return count > 1 ? string_format("%s and %zu more", paths[0], count - 1)
                     : string_copy(paths[0]);
}

static struct error *run(void *untyped, const struct arguments *arguments, int *status)
{
    struct settings *const settings = untyped;
    CLEANUP(job_deinit) struct job job = {.paths = selection_words(arguments)};
    struct diff_report report = {.comparison = &job.comparison, .caveats = &job.caveats};
    uint64_t rows = 0;
    if (settings->per_run && settings->per_second)
        return error_usage("choose --per-run or --per-second, not both");
    TRY(inputs_protect(&job.paths, settings->html));
    TRY(divide_sides(settings, &job));
    report.has_limit = settings->fail_above != NULL;
    TRY(table_parse_percent("--fail-above", settings->fail_above, &report.limit));
    TRY(table_parse_sort(settings->sort, &job.comparison.judges_callees));
    const bool is_json = settings->format && text_equal(settings->format, "json");
    if (settings->format && !is_json && !text_equal(settings->format, "text"))
        return error_usage("--format takes text or json, not '%s'", settings->format);
    TRY(inputs_parse_limit(settings->limit, &rows));
    TRY(profile_filter_check(&settings->filter));
    if (settings->html)
        TRY(output_guard_open(settings->html, 0666, &(struct files_in_use){0}, &job.html));
    if ((job.html.final || (is_json && job.html.stream)) &&
        output_file_is_at(&job.html, AT_FDCWD, "/dev/stdout"))
        return error_usage("two outputs cannot both go to '%s'", settings->html);
    TRY(compare(&job, settings));

    AUTO_FREE char *old = title_of(job.paths.items, job.old_count);
    AUTO_FREE char *new =
        title_of(job.paths.items + job.old_count, job.paths.count - job.old_count);
    report.titles[SIDE_OLD] = old;
    report.titles[SIDE_NEW] = new;
    AUTO_FREE char *refusal =
        settings->allows_failed ? NULL : find_refusal(&job, settings->per_second);
    report.refusal = refusal;
    *status = (int)diff_verdict(&report);
    struct error *error = NULL;
    if (settings->html) {
        report_diff_html(&report, job.html.stream);
        error = output_file_commit(&job.html);
    }
    report.name_width = is_json || settings->full_names ? 0 : table_name_width(stdout, 0);
    if (is_json)
        report_diff_json(&report, settings->limit ? rows : 0, stdout);
    else
        report_diff(&report, rows, stdout);
    return error;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare profiles by function, telling change from noise",
    .usage = "diff [options] OLD NEW\ndiff [options] OLD... --vs NEW...",
    .description =
        "Each operand is a saved profile, perf.data, folded stacks, a database (a run for each\n"
        "epoch) or DATABASE/EPOCH.\n"
        "With --fail-above it exits 3 when the total, or a function above 1% of it, has grown by\n"
        "more than PERCENT of its own old value, beyond noise, and 4 when there are too few\n"
        "samples to tell or a command failed. Five runs a side show how much runs vary.\n"
        "On profiles made with --latency, --metric takes p50, p99, p99.9 or any other percentile\n"
        "of each function's calls, or their mean or max.",
    .examples = "# did the change help?\n"
                "profkit diff before.pb.gz after.pb.gz --html diff.html\n"
                "# a gate for continuous integration\n"
                "profkit diff main-*.pb.gz --vs branch-*.pb.gz --metric cpu --fail-above 10\n"
                "# have the slow requests become slower?\n"
                "profkit diff main-*.pb.gz --vs branch-*.pb.gz --metric p99 --focus '^handle$'",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
