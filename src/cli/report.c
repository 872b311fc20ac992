#include "report/report.h"
#include "base/notice.h"
#include "base/text.h"
#include "cli/foreign.h"
#include "cli/inputs.h"
#include "cli/output_guard.h"
#include "cli/table_settings.h"
#include "collect/runtimes/script_homes.h"
#include "profile/columns_and_labels.h"
#include "profile/epoch_keys.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap/reshape.h"
#include "profile/latency/estimates.h"
#include "profile/latency/reshape.h"
#include "profile/memory_keys.h"
#include "profile/merge.h"
#include "profile/pprof/pprof.h"
#include "profile/timeline/reshape.h"
#include "profile/units.h"
#include "report/format.h"
#include "report/heap/heap.h"
#include "report/tables.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum format {
    FORMAT_TEXT,
    FORMAT_TOP,
    FORMAT_TREE,
    FORMAT_FOLDED,
    FORMAT_TRACE,
    FORMAT_JSON,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_WAITS,
    FORMAT_PROCESSES,
};

static const struct {
    const char *name, *ending;
    enum { TIMELINE_UNUSED, TIMELINE_USED, TIMELINE_NEEDED } timeline;
    bool keeps_units; /* for programs, which get another profiler's values as it wrote them */
} formats[] = {
    [FORMAT_TEXT] = {"text", ".txt"},
    [FORMAT_TOP] = {"top", ".top"},
    [FORMAT_TREE] = {"tree", ".tree"},
    [FORMAT_FOLDED] = {"folded", ".folded", .keeps_units = true},
    [FORMAT_TRACE] = {"trace", NULL, TIMELINE_NEEDED},
    [FORMAT_JSON] = {"json", ".json", TIMELINE_USED, true},
    [FORMAT_HTML] = {"html", ".html", TIMELINE_USED},
    [FORMAT_PPROF] = {"pprof", ".pb.gz", TIMELINE_USED, true},
    [FORMAT_WAITS] = {"waits", NULL, TIMELINE_USED},
    [FORMAT_PROCESSES] = {"processes", NULL, TIMELINE_NEEDED},
};

#define FORMAT_NAMES "text, top, tree, folded, json, html, pprof, waits, processes or trace"

struct settings {
    const char *format, *out, *html, *metric, *limit, *sort, *callers, *min_share, *source_root;
    struct profile_filter filter;
    struct selection_settings within;
    bool merge_threads, no_source, no_args, full_names;
    struct source_access sources;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {"format", 0, OPTION_TEXT, FIELD(format), "FORMAT",
     FORMAT_NAMES " (default: by --out's ending, else text)"},
    {"out", 'o', OPTION_TEXT, FIELD(out), "FILE", "write here, not to standard output"},
    {"html", 0, OPTION_TEXT, FIELD(html), "FILE",
     "write the page here, beside any other format that is asked for"},
    {"callers", 0, OPTION_TEXT, FIELD(callers), "RE",
     "who calls the functions that match, and what they call"},
    {"sort", 0, OPTION_TEXT, FIELD(sort), "self|total",
     "order top without callees (default), or with"},
    {"min-share", 0, OPTION_TEXT, FIELD(min_share), "PERCENT",
     "cut the tree below this (default 1)"},
    SAMPLE_FILTER_OPTIONS(FIELD(filter)),
    {"metric", 0, OPTION_TEXT, FIELD(metric), "NAME",
     "the value that top, tree, folded and html show"},
    {"limit", 'n', OPTION_TEXT, FIELD(limit), "N",
     "rows of top, waits, --callers or a heap (default 30; 0 for all)"},
    SELECTION_OPTIONS(FIELD(within)),
    {"merge-threads", 0, OPTION_FLAG, FIELD(merge_threads), NULL, "one tree for all threads"},
    {"full-names", 0, OPTION_FLAG, FIELD(full_names), NULL, "do not shorten long names"},
    {"no-source", 0, OPTION_FLAG, FIELD(no_source), NULL, "leave source code out of html"},
    {"source-root", 0, OPTION_TEXT, FIELD(source_root), "DIR",
     "seek the scripts of a container under this directory"},
    {"no-args", 0, OPTION_FLAG, FIELD(no_args), NULL, "leave command lines out"},
    {0},
};

static struct error *choose_format(const struct settings *settings, enum format *out)
{
    *out = settings->min_share                   ? FORMAT_TREE
           : settings->sort || settings->callers ? FORMAT_TOP
                                                 : FORMAT_TEXT;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (settings->format ? text_equal(settings->format, formats[i].name)
                             : settings->out && formats[i].ending &&
                                   text_ends_with(settings->out, formats[i].ending)) {
            *out = (enum format)i;
            return NULL;
        }
    }
    if (settings->format)
        return error_usage("--format takes " FORMAT_NAMES ", not '%s'", settings->format);
    return NULL;
}

static struct error *choose_table(const struct settings *settings, enum format format,
                                  struct table_options *table)
{
    uint64_t rows = 0;
    TRY(inputs_parse_limit(settings->limit, &rows));
    *table = (struct table_options){.most_rows = rows, .min_share = 1};
    TRY(table_parse_sort(settings->sort, &table->by_total));
    TRY(table_parse_percent("--min-share", settings->min_share, &table->min_share));
    if (table->min_share > 100)
        return error_usage("--min-share takes at most 100, not '%s'", settings->min_share);
    if (settings->callers && format != FORMAT_TEXT && format != FORMAT_TOP && format != FORMAT_TREE)
        return error_remedy(
            error_usage("--callers is a text report, and cannot be %s", formats[format].name),
            "--focus keeps the stacks through those functions, in any format.");
    return NULL;
}

/* A table keeps whole names for whatever reads it from a file; the other two are only for people.
 */
static size_t choose_name_width(const struct settings *settings, enum format format, FILE *stream)
{
    enum { USUAL_NAME_WIDTH = 80 };
    if (settings->full_names)
        return 0;
    return table_name_width(stream,
                            settings->callers || format == FORMAT_TREE ? USUAL_NAME_WIDTH : 0);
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
 * So may heaps, whose labels hold the periods. */
static struct error *check_alike(const struct profile *sum, const struct profile *next)
{
    const char *const tool = profile_tool(sum), *const next_tool = profile_tool(next);
    if (!text_equal(tool, next_tool))
        return error_new("it is from %s, and those before it are from %s",
                         *next_tool ? next_tool : "another profiler",
                         *tool ? tool : "another profiler");
    if (text_equal(tool, TOOL_DCPID) || (heap_profile_is(sum) && heap_profile_is(next)))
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

static struct error *read_one(const struct settings *settings, enum format format, const char *path,
                              struct profile **out)
{
    TRY(inputs_read(path, &settings->within, out));
    foreign_profile_finish(out);
    AUTO_FREE char *wish = string_format("--format %s", formats[format].name);
    struct error *error = profile_filter_cut(&settings->filter, out);
    if (!error && format == FORMAT_TRACE && (*out)->latency.is_measured &&
        !(*out)->latency.slowest_count)
        error =
            error_remedy(error_new("the profile has no single calls, which --format trace needs"),
                         "--slowest keeps the longest, and 'dapptrace' all.");
    const bool has_slices = format == FORMAT_TRACE && (*out)->latency.slowest_count;
    const bool is_heap = heap_profile_is(*out);
    if (!error && (settings->filter.holders ||
                   (formats[format].timeline == TIMELINE_NEEDED && !has_slices && !is_heap)))
        error = (format == FORMAT_TRACE ? timeline_require : timeline_require_samples)(
            *out, settings->filter.holders ? "--holders" : wish);
    if (formats[format].timeline == TIMELINE_UNUSED && !settings->filter.holders && !settings->html)
        timeline_deinit(&(*out)->timeline);
    if (settings->no_args)
        timeline_forget_arguments(*out);
    return error_wrap(error, "cannot report %s", path);
}

static bool has_same_units(const struct profile *a, const struct profile *b)
{
    size_t column = 0;
    vector_for_each (type, &a->value_types)
        if (profile_find_value_type(b, type->name, &column) &&
            !text_equal(b->value_types.items[column].unit, type->unit))
            return false;
    return true;
}

/* Its timeline follows those before it, as its duration adds to theirs. */
static struct error *add_profile(struct profile *sum, struct profile_merger **merger,
                                 struct profile *next)
{
    TRY(check_alike(sum, next));
    if (!has_same_units(sum, next)) {
        TRY(profile_convert_units(sum));
        TRY(profile_convert_units(next));
        profile_merger_destroy(*merger); /* it has the old sums */
        *merger = profile_merger_create(sum);
    }
    timeline_line_up(sum, next);
    latency_line_up(sum, next);
    TRY(profile_merger_add(*merger, next,
                           &(struct merge_options){.with_timeline = true, .with_latency = true}));
    profile_merge_header(sum, next);
    if (heap_profile_is(sum))
        sum->period = MAX(sum->period, next->period);
    return NULL;
}

/* `perf record --switch-output` leaves pieces without samples, which add nothing. */
static struct error *skip_if_empty(struct error *error)
{
    if (!error || error->errnum != ENODATA)
        return error;
    error_destroy(error);
    return NULL;
}

static struct error *read_all(const struct settings *settings, enum format format,
                              const struct text_list *paths, struct profile **out)
{
    size_t next_path = 0;
    for (*out = NULL; !*out;) {
        struct error *const error = read_one(settings, format, paths->items[next_path++], out);
        TRY(next_path < paths->count ? skip_if_empty(error) : error);
    }
    if (paths->count == 1)
        return NULL;
    if (profile_property(*out, PROPERTY_EPOCH) && !profile_property(*out, PROPERTY_EPOCH_SPAN)) {
        /* Files out of a database share their epoch's duration and losses. */
        profile_destroy(TAKE(*out));
        return store_load_files(paths->items, paths->count, &(struct store_selection){0}, out);
    }
    CLEANUP(profile_merger_cleanup) struct profile_merger *merger = profile_merger_create(*out);
    for (size_t i = next_path; i < paths->count; i++) {
        AUTO_PROFILE struct profile *next = NULL;
        TRY(skip_if_empty(read_one(settings, format, paths->items[i], &next)));
        if (next)
            TRY(error_wrap(add_profile(*out, &merger, next), "cannot add %s", paths->items[i]));
    }
    timeline_fit(*out);
    return NULL;
}

static void write_report(const struct settings *settings, enum format format,
                         const struct table_options *table, const struct profile *profile,
                         FILE *stream)
{
    size_t column = profile->default_value;
    switch (format) {
    case FORMAT_TEXT:
        report_text(profile, stream);
        break;
    case FORMAT_TOP:
        report_top_table(profile, table, stream);
        break;
    case FORMAT_TREE:
        report_tree(profile, table, stream);
        break;
    case FORMAT_FOLDED:
        if (!settings->metric)
            profile_count_column(profile, column, &column);
        if (estimates_exist(profile) &&
            text_equal(profile->value_types.items[column].unit, UNIT_NANOSECONDS))
            notice(
                "some of these times are estimates from --light, which folded stacks cannot mark");
        report_folded(profile, column, stream);
        break;
    case FORMAT_JSON:
        report_json(profile, stream);
        break;
    case FORMAT_HTML:
        report_html(profile, &settings->sources, stream);
        break;
    case FORMAT_PPROF:
        pprof_write(profile, stream);
        break;
    case FORMAT_WAITS:
        report_waits(profile, table->most_rows, stream);
        break;
    case FORMAT_PROCESSES:
        report_processes(profile, stream);
        break;
    case FORMAT_TRACE:
        report_trace(profile, stream);
        break;
    }
}

static struct error *write_heap_report(const struct settings *settings, enum format format,
                                       const struct table_options *table,
                                       const struct profile *profile, FILE *stream)
{
    const struct heap_layout layout = {settings->limit != NULL, table->most_rows,
                                       settings->full_names};
    if (format == FORMAT_TEXT) {
        report_heap_sites(profile, &layout, stream);
    } else if (format == FORMAT_PROCESSES) {
        report_heap_processes(profile, stream);
    } else if (format == FORMAT_TRACE) {
        TRY(heap_require_steps(profile, "--format trace"));
        report_heap_trace(profile, stream);
    } else {
        write_report(settings, format, table, profile, stream);
    }
    return NULL;
}

static struct error *prepare(struct settings *settings, struct profile **profile)
{
    size_t column = 0;
    TRY(inputs_choose_metric(*profile, settings->metric, &settings->filter, &column));
    (*profile)->default_value = column;
    const bool had_samples = (*profile)->samples.count > 0;
    TRY(profile_filter_apply(&settings->filter, profile));
    if (had_samples && !(*profile)->samples.count && settings->filter.holders)
        return error_remedy(error_new("no chosen sample waits for a lock, a thread or the like"),
                            "'--format waits' lists what was waited for.");
    if (had_samples && !(*profile)->samples.count)
        return error_remedy(error_new("no sample passes the filter"),
                            "'--format top' lists the functions, and '--format json' the threads.");
    if (settings->merge_threads)
        profile_set_property(*profile, PROPERTY_MERGE_THREADS, "1");
    return NULL;
}

static struct error *write_output(const struct settings *settings, enum format format,
                                  struct table_options table, struct profile *profile,
                                  struct output_file *out)
{
    if (!formats[format].keeps_units)
        TRY(error_wrap(profile_convert_units(profile), "cannot report the profile"));
    if (format == FORMAT_TEXT && !*profile_tool(profile))
        format = FORMAT_TOP;
    table.column = profile->default_value;
    table.name_width = choose_name_width(settings, format, out->stream);
    if (settings->callers && format != FORMAT_HTML)
        TRY(report_callers(profile, settings->callers, &table, out->stream));
    else if (heap_profile_is(profile))
        TRY(write_heap_report(settings, format, &table, profile, out->stream));
    else
        write_report(settings, format, &table, profile, out->stream);
    return output_file_commit(out);
}

static struct error *open_output(const struct text_list *paths, enum format format,
                                 const char *path, struct output_file *out)
{
    if (format == FORMAT_PPROF && !path && isatty(STDOUT_FILENO))
        return error_usage("pprof is binary: name a file with --out");
    if (format != FORMAT_PPROF)
        TRY(inputs_protect(paths, path));
    return output_guard_open(path ?: "-", 0666, &(struct files_in_use){0}, out);
}

static struct error *run(void *untyped, const struct arguments *arguments, int *status)
{
    (void)status;
    struct settings *const settings = untyped;
    AUTO_FREE struct text_list paths = selection_words(arguments);
    if (!paths.count)
        return error_usage("name a saved profile or a database");
    enum format format = FORMAT_TEXT;
    struct table_options table;
    TRY(choose_format(settings, &format));
    TRY(choose_table(settings, format, &table));
    TRY(profile_filter_check(&settings->filter));
    CLEANUP(output_file_discard) struct output_file out = {0}, page = {0};
    if (!settings->html || settings->format || settings->out || format != FORMAT_TEXT)
        TRY(open_output(&paths, format, settings->out, &out));
    if (settings->html)
        TRY(open_output(&paths, FORMAT_HTML, settings->html, &page));
    TRY(output_guard_check_pair(&out, &page));
    CLEANUP(script_homes_deinit) struct script_homes homes = {0};
    if (settings->source_root)
        TRY(script_homes_add_root(&homes, settings->source_root));

    AUTO_PROFILE struct profile *profile = NULL;
    TRY(read_all(settings, format, &paths, &profile));
    TRY(prepare(settings, &profile));
    if (!settings->no_source && (page.stream || format == FORMAT_HTML))
        script_homes_reopen(&homes, profile);
    settings->sources =
        (struct source_access){!settings->no_source, homes.roots.items, homes.roots.count};
    if (out.stream)
        TRY(write_output(settings, format, table, profile, &out));
    if (page.stream)
        TRY(write_output(settings, FORMAT_HTML, table, profile, &page));
    return inputs_check_whole(profile);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show saved profiles as text, stacks, JSON or an HTML page",
    .usage = "report [options] FILE...\nreport [options] DATABASE",
    .description =
        "FILE is a profile from --save, a pprof file from any other profiler, perf.data, folded\n"
        "stacks, or - for standard input. Several are added up. The text format is the report of\n"
        "the tool that wrote it.\n"
        "All epochs of a DATABASE are read, unless --epoch selects some.",
    .examples = "# a page to explore in a browser\n"
                "profkit report run.pb.gz --out run.html\n"
                "# the heaviest functions on the way through parse\n"
                "profkit report run.pb.gz --format top --focus '^parse'\n"
                "# who calls malloc\n"
                "profkit report run.pb.gz --callers '^malloc$'\n"
                "# who held the locks between the fourth and the fifth second\n"
                "profkit report run.pb.gz --format waits --from 4s --to 5s\n"
                "# one thread's stacks, for flame graph tools\n"
                "profkit report run.pb.gz --format folded --thread 'worker*'",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
