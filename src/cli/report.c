#include "report/report.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/output_guard.h"
#include "profile/columns_and_labels.h"
#include "profile/epoch_keys.h"
#include "profile/memory_keys.h"
#include "profile/merge.h"
#include "profile/pprof/pprof.h"

#include <inttypes.h>
#include <unistd.h>

enum format { FORMAT_TEXT, FORMAT_TOP, FORMAT_FOLDED, FORMAT_JSON, FORMAT_HTML, FORMAT_PPROF };

static const char *const format_names[] = {"text", "top", "folded", "json", "html", "pprof"};

struct settings {
    const char *format, *out, *metric, *limit;
    struct profile_filter filter;
    struct selection_settings within;
    bool merge_threads, no_source;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {"format", 0, OPTION_TEXT, FIELD(format), "FORMAT",
     "text, top, folded, json, html or pprof (default: by --out's ending, else text)"},
    {"out", 'o', OPTION_TEXT, FIELD(out), "FILE", "write here, not to standard output"},
    SAMPLE_FILTER_OPTIONS(FIELD(filter)),
    {"metric", 0, OPTION_TEXT, FIELD(metric), "NAME", "the value that top, folded and html show"},
    {"limit", 'n', OPTION_TEXT, FIELD(limit), "N", "rows of top (default 30; 0 for all)"},
    SELECTION_OPTIONS(FIELD(within)),
    {"merge-threads", 0, OPTION_FLAG, FIELD(merge_threads), NULL, "one tree for all threads"},
    {"no-source", 0, OPTION_FLAG, FIELD(no_source), NULL, "leave source code out of html"},
    {0},
};

static struct error *choose_format(const struct settings *settings, enum format *out)
{
    static const char *const endings[] = {".txt", ".top", ".folded", ".json", ".html", ".pb.gz"};
    *out = FORMAT_TEXT;
    for (size_t i = 0; i < COUNT_OF(format_names); i++) {
        if (settings->format ? text_equal(settings->format, format_names[i])
                             : settings->out && text_ends_with(settings->out, endings[i])) {
            *out = (enum format)i;
            return NULL;
        }
    }
    if (settings->format)
        return error_usage("--format takes text, top, folded, json, html or pprof, not '%s'",
                           settings->format);
    return NULL;
}

static bool has_same_columns(const struct profile *a, const struct profile *b)
{
    size_t column = 0;
    vector_for_each (type, &a->value_types)
        if (!profile_find_value_type(b, type->name, &column))
            return false;
    return a->value_types.count == b->value_types.count;
}

/* dcpid's profiles may differ: each event has its own columns, and the periods are in the values.
 */
static struct error *check_alike(const struct profile *sum, const struct profile *next)
{
    const char *const tool = profile_tool(sum), *const next_tool = profile_tool(next);
    if (!text_equal(tool, next_tool))
        return error_new("it is from %s, and those before it are from %s",
                         *next_tool ? next_tool : "another profiler",
                         *tool ? tool : "another profiler");
    if (text_equal(tool, TOOL_DCPID))
        return NULL;
    if (!has_same_columns(sum, next))
        return error_new("it has other metrics than those before it");
    if (*tool && sum->period != next->period)
        return error_new("it was sampled at another interval than those before it");
    if (profile_property_number(sum, PROPERTY_BUCKET_SIZE) !=
        profile_property_number(next, PROPERTY_BUCKET_SIZE))
        return error_new("it has another bucket size than those before it");
    return NULL;
}

static struct error *add_file(struct profile *sum, struct profile_merger *merger, const char *path,
                              const struct selection_settings *within)
{
    AUTO_PROFILE struct profile *next = NULL;
    TRY(inputs_read(path, within, &next));
    TRY(error_wrap(check_alike(sum, next) ?: profile_merger_add(merger, next, NULL),
                   "cannot add %s", path));
    profile_merge_header(sum, next);
    return NULL;
}

static struct error *read_all(const struct text_list *paths,
                              const struct selection_settings *within, struct profile **out)
{
    TRY(inputs_read(paths->items[0], within, out));
    if (paths->count == 1)
        return NULL;
    if (profile_property(*out, PROPERTY_EPOCH) && !profile_property(*out, PROPERTY_EPOCH_SPAN)) {
        /* Files out of a database share their epoch's duration and losses. */
        profile_destroy(TAKE(*out));
        return store_load_files(paths->items, paths->count, &(struct store_selection){0}, out);
    }
    CLEANUP(profile_merger_cleanup) struct profile_merger *merger = profile_merger_create(*out);
    for (size_t i = 1; i < paths->count; i++)
        TRY(add_file(*out, merger, paths->items[i], within));
    return NULL;
}

static void write_report(const struct settings *settings, enum format format, size_t rows,
                         const struct profile *profile, FILE *stream)
{
    size_t column = profile->default_value;
    switch (format) {
    case FORMAT_TEXT:
        report_text(profile, stream);
        break;
    case FORMAT_TOP:
        report_top(profile, column, rows, stream);
        break;
    case FORMAT_FOLDED:
        if (!settings->metric)
            profile_count_column(profile, column, &column);
        report_folded(profile, column, stream);
        break;
    case FORMAT_JSON:
        report_json(profile, stream);
        break;
    case FORMAT_HTML:
        report_html(profile, !settings->no_source, stream);
        break;
    case FORMAT_PPROF:
        pprof_write(profile, stream);
        break;
    }
}

static struct error *prepare(struct settings *settings, struct profile **profile)
{
    size_t column = 0;
    TRY(inputs_choose_metric(*profile, settings->metric, &settings->filter, &column));
    (*profile)->default_value = column;
    const bool had_samples = (*profile)->samples.count > 0;
    TRY(profile_filter_apply(&settings->filter, profile));
    if (had_samples && !(*profile)->samples.count)
        return error_remedy(error_new("no sample passes the filter"),
                            "'--format top' lists the functions, and '--format json' the threads.");
    if (settings->merge_threads)
        profile_set_property(*profile, PROPERTY_MERGE_THREADS, "1");
    return NULL;
}

static struct error *run(void *untyped, const struct arguments *arguments, int *status)
{
    (void)status;
    struct settings *const settings = untyped;
    AUTO_FREE struct text_list paths = selection_words(arguments);
    if (!paths.count)
        return error_usage("name a saved profile or a database");
    enum format format = FORMAT_TEXT;
    uint64_t rows = 0;
    TRY(choose_format(settings, &format));
    TRY(inputs_parse_limit(settings->limit, &rows));
    TRY(profile_filter_check(&settings->filter));
    if (format == FORMAT_PPROF && !settings->out && isatty(STDOUT_FILENO))
        return error_usage("pprof is binary: name a file with --out");
    if (format != FORMAT_PPROF)
        TRY(inputs_protect(&paths, settings->out));
    CLEANUP(output_file_discard) struct output_file out = {0};
    TRY(output_guard_open(settings->out ?: "-", 0666, &(struct files_in_use){0}, &out));

    AUTO_PROFILE struct profile *profile = NULL;
    TRY(read_all(&paths, &settings->within, &profile));
    TRY(prepare(settings, &profile));
    if (format == FORMAT_TEXT && !*profile_tool(profile))
        format = FORMAT_TOP;
    write_report(settings, format, rows, profile, out.stream);
    TRY(output_file_commit(&out));
    return inputs_check_whole(profile);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show saved profiles as text, stacks, JSON or an HTML page",
    .usage = "report [options] FILE...\nreport [options] DATABASE",
    .description =
        "FILE is a profile from --save, a pprof file from any other profiler, or - for standard\n"
        "input. Several are added up. The text format is the report of the tool that wrote it.\n"
        "All epochs of a DATABASE are read, unless --epoch selects some.",
    .examples = "# a page to explore in a browser\n"
                "profkit report run.pb.gz --out run.html\n"
                "# the heaviest functions on the way through parse\n"
                "profkit report run.pb.gz --format top --focus '^parse'\n"
                "# one thread's stacks, for flame graph tools\n"
                "profkit report run.pb.gz --format folded --thread 'worker*'",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
