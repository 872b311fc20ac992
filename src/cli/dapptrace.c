#include "base/text.h"
#include "cli/probing.h"
#include "collect/trace/trace.h"
#include "profile/call_keys.h"
#include "report/calls/trace_lines.h"
#include "report/report.h"

#include <errno.h>

struct settings {
    bool all, counts, all_objects, explains;
    struct trace_columns columns;
    struct text_list libraries, only, skip;
    uint64_t shortest_ns;
    const char *format;
    struct probing_settings probing;
    struct live_output *live;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {NULL, 'a', OPTION_FLAG, FIELD(all), NULL, "everything: the same as -cdeFloU"},
    {NULL, 'c', OPTION_FLAG, FIELD(counts), NULL, "end with a table of counts"},
    {NULL, 'd', OPTION_FLAG, FIELD(columns.time), NULL, "the time since the start, in us"},
    {NULL, 'e', OPTION_FLAG, FIELD(columns.elapsed), NULL, "each call's elapsed time, in us"},
    {NULL, 'F', OPTION_FLAG, FIELD(columns.indent), NULL, "indent by depth"},
    {NULL, 'l', OPTION_FLAG, FIELD(columns.thread), NULL, "PID/TID on each line"},
    {NULL, 'o', OPTION_FLAG, FIELD(columns.cpu), NULL, "each call's on-CPU time, in us"},
    {NULL, 'u', OPTION_TEXT_LIST, FIELD(libraries), "LIB",
     "trace this library instead of the executable"},
    {NULL, 'U', OPTION_FLAG, FIELD(all_objects), NULL, "trace the executable and all libraries"},
    {"only", 0, OPTION_TEXT_LIST, FIELD(only), "GLOB", "trace only the functions that match"},
    {"skip", 0, OPTION_TEXT_LIST, FIELD(skip), "GLOB", "leave out the functions that match"},
    {"min", 0, OPTION_SECONDS, FIELD(shortest_ns), "TIME",
     "print only calls at least this long, such as 5ms"},
    {"why", 0, OPTION_FLAG, FIELD(explains), NULL,
     "list the functions that are not fully probed, and why"},
    {"format", 0, OPTION_TEXT, FIELD(format), "FORMAT",
     "text, or trace: Chrome's JSON in place of the lines"},
    PROBING_OPTIONS(FIELD(probing)),
    {0},
};

/* Where the lines go while the target runs. */
struct live_output {
    struct output_file *file; /* NULL if there are to be no lines */
    struct trace_lines lines;
    bool is_published;
};

static void write_event(void *context, const struct traced_event *event)
{
    struct live_output *const live = context;
    if (live->file && !live->lines.output.errnum)
        trace_lines_write(&live->lines, event);
}

static bool flush_events(void *context)
{
    struct live_output *const live = context;
    if (!live->file)
        return true;
    if (!live->is_published)
        output_file_publish(live->file);
    live->is_published = true;
    line_output_flush(&live->lines.output);
    return !live->lines.output.errnum;
}

static bool wants_chrome_trace(const struct settings *settings)
{
    return settings->format && text_equal(settings->format, "trace");
}

/* The JSON has no place for counts and warnings. */
static void write_chrome_trace(const struct profile *profile, FILE *stream)
{
    report_trace(profile, stream);
    fflush(stream);
    const int errnum = errno; /* the cause, if that has failed */
    report_text(profile, stderr);
    errno = errnum;
}

static void take_outputs(const void *data, struct outputs *outputs)
{
    const struct settings *const settings = data;
    if (wants_chrome_trace(settings)) {
        outputs->write_text = write_chrome_trace;
        return;
    }
    settings->live->file = &outputs->text;
    trace_lines_init(&settings->live->lines, settings->columns, fileno(outputs->text.stream));
}

static struct name_list names_of(const struct text_list *list)
{
    return (struct name_list){list->items, list->count};
}

static struct error *collect(const void *data, struct probe_options probes, struct profile *profile)
{
    const struct settings *const settings = data;
    const struct output_settings *const outputs = &settings->probing.outputs;
    probes.measures_cpu = settings->columns.cpu;
    probing_show(profile, PROPERTY_SHOW_COUNTS, settings->counts);
    probing_show(profile, PROPERTY_SHOW_MODULES, settings->all_objects);
    const struct trace_request request = {
        {probes, true, settings->all_objects, names_of(&settings->libraries),
         names_of(&settings->only), names_of(&settings->skip), settings->explains},
        settings->shortest_ns,
        outputs->save || outputs->html || wants_chrome_trace(settings),
        {settings->live, write_event, flush_events}};
    TRY(collect_trace(&request, profile));
    if (settings->live->lines.output.errnum)
        profile_warn(profile, "The run was ended early, as its lines could not be written: %s.",
                     strerror(settings->live->lines.output.errnum));
    return NULL;
}

static struct error *run(void *data, const struct arguments *arguments, int *status)
{
    struct settings *const settings = data;
    if (settings->format && !wants_chrome_trace(settings) && !text_equal(settings->format, "text"))
        return error_usage("--format takes text or trace, not '%s'", settings->format);
    if (settings->all) {
        settings->all_objects = settings->counts = true;
        settings->columns = (struct trace_columns){true, true, true, true, true, true};
    }
    settings->columns.module = settings->all_objects;
    const struct probing_tool tool = {TOOL_DAPPTRACE,
                                      wants_chrome_trace(settings) ? "-" : "/dev/stderr", collect,
                                      .take_outputs = take_outputs};
    struct live_output live = {0};
    settings->live = &live;
    struct error *const error =
        probing_run(&tool, settings, &settings->probing, arguments->command, status);
    const int errnum = live.lines.output.errnum;
    trace_lines_deinit(&live.lines);
    settings->live = NULL;
    return error ?: errnum ? error_errno(errnum, "cannot write the trace") : NULL;
}

const struct command dapptrace_command = {
    .name = TOOL_DAPPTRACE,
    .is_tool = true,
    .summary = "Print each call as it starts and as it ends",
    .usage = "dapptrace [-acdeFloU] [-u LIB] [OPTION...] COMMAND [ARG...]\n"
             "dapptrace [-acdeFloU] [-u LIB] [OPTION...] -p PID",
    .description =
        "Patches probes into the program as dappprof does, and prints each call's first three\n"
        "integer arguments and its result while the program runs. The program never waits:\n"
        "calls that come faster than they can be written are dropped, and a line says how\n"
        "many. The lines go to standard error.",
    .examples = "# The calls of a program, indented, with their times\n"
                "dapptrace -Fe ./server --once\n"
                "# Only the slow calls of a running server and its workers\n"
                "dapptrace -Fle --min 20ms -p 1871\n"
                "# A trace for Perfetto\n"
                "dapptrace --format trace --out trace.json ./server --once",
    .options = options,
    .operand_style = OPERANDS_COMMAND,
    .settings_size = sizeof(struct settings),
    .run = run,
};
