#include "collect/sample/sample.h"
#include "base/clock.h"
#include "base/notice.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/runtime_option.h"
#include "cli/source_option.h"
#include "cli/target_option.h"
#include "collect/provenance.h"
#include "profile/keys.h"
#include "profile/merge.h"
#include "report/report.h"
#include "target/find.h"
#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/random.h>

enum { WAIT_POLL_MS = 10, MOST_RUNS = 1000000, RANDOM_LETTERS = 6, LONGEST_NAME = 128 };

static const uint64_t DEFAULT_ATTACH_NS = 10 * NS_PER_SECOND;
static const uint64_t SHORTEST_INTERVAL_NS = 50 * NS_PER_US;

struct settings {
    struct sample_options options;
    struct output_settings outputs;
    struct target_settings target;
    const char *file;
    struct text_list substitutions;
    bool wait, merge_threads;
    uint64_t repeat;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {"file", 'f', OPTION_TEXT, AT(file), "FILE", "write the report there; - is standard output"},
    {"cpu", 0, OPTION_FLAG, AT(options.source.cpu_only), NULL, "count running threads only"},
    {"merge-threads", 0, OPTION_FLAG, AT(merge_threads), NULL, "one call tree for all threads"},
    {"repeat", 0, OPTION_NUMBER, AT(repeat), "N", "launch the command N times and add up", 1,
     MOST_RUNS},
    {"wait", 0, OPTION_FLAG, AT(wait), NULL, "wait for a process called NAME to exist"},
    {"mayDie", 0, OPTION_FLAG, AT(options.names.read_at_once), NULL, "read symbols at once"},
    {"subst", 0, OPTION_TEXT_PAIR, AT(substitutions), "OLD NEW",
     "take OLD's symbols from the file NEW; may repeat"},
    {"duration", 0, OPTION_SECONDS, AT(options.source.duration_ns), "SECONDS",
     "the same as DURATION"},
    RUNTIME_OPTIONS(AT(options.runtimes)),
    TARGET_OPTIONS(AT(target)),
    SOURCE_OPTIONS(AT(options.source)),
    OUTPUT_OPTIONS(AT(outputs)),
    {0},
};

struct session {
    struct profile *profile;
    struct sample_collector *collector;
    struct outputs outputs;
    struct launch launch;
    char *report_path;
    struct script_homes homes;
    VECTOR(struct substitution) substitutions;
};

static void session_deinit(struct session *session)
{
    launch_deinit(&session->launch);
    outputs_discard(&session->outputs);
    sample_collector_destroy(session->collector);
    profile_destroy(session->profile);
    vector_deinit(&session->substitutions);
    script_homes_deinit(&session->homes);
    free(session->report_path);
}

static struct error *parse_times(struct source_options *source, const struct arguments *arguments,
                                 size_t first)
{
    const char *const *const words = arguments->operands.items;
    const size_t count = arguments->operands.count;
    source->interval_ns = NS_PER_MS;
    if (count > first + 2)
        return error_remedy(error_usage("unexpected argument '%s'", words[first + 2]),
                            "To launch a command, put it after '--': sample -- COMMAND [ARG...]");
    struct error *error = NULL;
    if (count > first)
        error = options_parse_time("DURATION", words[first], NS_PER_SECOND, &source->duration_ns);
    if (!error && count > first + 1)
        error = options_parse_time("INTERVAL", words[first + 1], NS_PER_MS, &source->interval_ns);
    AUTO_FREE char *program = error && first ? launch_find_command(words[0]) : NULL;
    if (error)
        return program ? error_remedy(error, "To launch it: sample -- %s ...", words[0]) : error;
    if (source->interval_ns < SHORTEST_INTERVAL_NS)
        return error_usage("INTERVAL must be at least 0.05 milliseconds, not '%s'",
                           words[first + 1]);
    if (!arguments->command && !source->duration_ns)
        source->duration_ns = DEFAULT_ATTACH_NS;
    return NULL;
}

static struct error *check_usage(struct settings *settings, const struct arguments *arguments)
{
    const bool needs_operand = !arguments->command && !settings->target.pid;
    if (arguments->command && settings->target.pid)
        return error_usage("give either -p or a command, not both");
    if (needs_operand && (!arguments->operands.count || !*arguments->operands.items[0]))
        return error_remedy(error_usage("nothing to sample"),
                            "Give a process id or name, or a command: sample -- COMMAND [ARG...]");
    if (settings->repeat && !arguments->command)
        return error_usage("--repeat needs a command after '--'");
    if (settings->wait && arguments->command)
        return error_usage("-wait is for a process name, not for a command");
    return parse_times(&settings->options.source, arguments, needs_operand);
}

static struct error *find_target(const char *word, bool wait, pid_t *pid)
{
    uint64_t id = 0;
    if (!word[strspn(word, "0123456789")])
        return number_parse(word, &id) && id && id <= INT32_MAX
                   ? find_process_by_id((pid_t)id, pid)
                   : error_usage("'%s' cannot be a process id", word);
    for (bool is_first = true;; is_first = false) {
        struct error *const error = find_process_by_name(word, pid);
        if (!wait || !error || error->errnum != ESRCH)
            return error;
        error_destroy(error);
        if (is_first)
            notice("waiting for '%s' to start", word);
        poll(&(struct pollfd){.fd = signals_hold(), .events = POLLIN}, 1, WAIT_POLL_MS);
        if (signals_poll())
            return error_new("interrupted before '%s' started", word);
    }
}

static char *default_report_path(const char *target)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    uint64_t noise = clock_now_ns();
    (void)!getrandom(&noise, sizeof noise, GRND_NONBLOCK);
    char tag[RANDOM_LETTERS + 1] = {0};
    for (size_t i = 0; i < RANDOM_LETTERS; i++, noise /= strlen(letters))
        tag[i] = letters[noise % strlen(letters)];
    /* The path is printed for the user to paste, so it gets no character that needs escaping. */
    AUTO_FREE char *name = text_escaped(text_base_name(target), NULL);
    for (char *at = name; (at = strchr(at, '\\'));)
        *at = '_';
    const char *const directory = getenv("TMPDIR");
    return string_format("%s/%.*s.%s.sample.txt", directory && *directory ? directory : "/tmp",
                         LONGEST_NAME, name, tag);
}

static struct error *prepare(struct session *session, struct settings *settings, const char *name,
                             struct files_in_use in_use)
{
    const struct text_list *const pairs = &settings->substitutions;
    for (size_t i = 0; i < pairs->count; i += 2)
        vector_push(&session->substitutions, {pairs->items[i], pairs->items[i + 1]});
    settings->options.names.substitutions = session->substitutions.items;
    settings->options.names.substitution_count = session->substitutions.count;
    settings->options.no_arguments = settings->target.no_arguments;
    settings->options.source.no_children = settings->target.no_children;
    session->homes.holds_roots = settings->outputs.html && !settings->outputs.no_source;
    session->homes.skips_arguments = settings->target.no_arguments;
    settings->options.homes = &session->homes;
    target_option_record(&settings->target, session->profile);
    settings->options.is_repeated = settings->repeat > 1;
    if (settings->merge_threads)
        profile_set_property(session->profile, PROPERTY_MERGE_THREADS, "1");

    session->report_path = settings->file ? string_copy(settings->file) : default_report_path(name);
    in_use.others = pairs->items;
    in_use.other_count = pairs->count;
    TRY(outputs_open(&settings->outputs, session->report_path, settings->file ? 0666 : 0600,
                     &in_use, &session->outputs));
    return sample_collector_create(&settings->options, session->profile, &session->collector);
}

static struct error *sample_process(struct session *session, struct settings *settings,
                                    const struct text_list *operands)
{
    pid_t pid = 0;
    TRY(settings->target.pid ? find_process_by_id((pid_t)settings->target.pid, &pid)
                             : find_target(operands->items[0], settings->wait, &pid));
    provenance_record_run(session->profile, "sample");
    provenance_record_process(session->profile, pid, NULL);
    const char *const name = profile_property(session->profile, PROPERTY_PROCESS);
    TRY(prepare(session, settings, name, (struct files_in_use){.pid = pid}));
    TRY(target_option_delay(&settings->target, pid, NULL));
    return sample_collector_run(session->collector, pid, NULL);
}

/* The last run is left for the caller to wait for, after the report. */
static struct error *sample_command_runs(struct session *session, struct settings *settings,
                                         char *const *argv)
{
    provenance_record_run(session->profile, "sample");
    TRY(prepare(session, settings, argv[0], (struct files_in_use){argv}));
    for (uint64_t run = 1;; run++) {
        TRY(launch_prepare(&(struct launch_options){.argv = argv}, &session->launch));
        if (run == 1)
            provenance_record_process(session->profile, session->launch.pid, &session->launch);
        struct error *const missed =
            target_option_delay(&settings->target, session->launch.pid, &session->launch);
        if (missed && run > 1) {
            notice_error(error_wrap(missed, "run %lu of %lu is the last", run, settings->repeat));
            provenance_record_ending(session->profile, &session->launch);
            return NULL;
        }
        TRY(missed);
        TRY(sample_collector_run(session->collector, session->launch.pid, &session->launch));
        provenance_record_ending(session->profile, &session->launch);
        if (run >= settings->repeat || signals_end_requested())
            return NULL;
        const int status = launch_wait(&session->launch);
        if (status != 0)
            notice("run %lu of %lu ended with status %d, so it is the last", run, settings->repeat,
                   status);
        if (status != 0 || signals_end_requested())
            return NULL;
        launch_deinit(&session->launch);
    }
}

static struct error *report(struct session *session)
{
    sample_collector_finish(session->collector);
    if (sample_collector_left_duplicates(session->collector)) {
        sample_collector_destroy(TAKE(session->collector));
        profile_keep_only(&session->profile, &(struct merge_options){.with_timeline = true});
    }
    session->outputs.sources.roots = session->homes.roots.items;
    session->outputs.sources.root_count = session->homes.roots.count;
    struct error *const error = outputs_write(&session->outputs, session->profile);
    report_sample_summary(session->profile, stderr);
    if (!error && !text_equal(session->report_path, "-"))
        notice("the full report is in %s", session->report_path);
    return error;
}

static struct error *run(void *untyped, const struct arguments *arguments, int *status)
{
    struct settings *const settings = untyped;
    TRY(check_usage(settings, arguments));
    signals_hold();
    CLEANUP(session_deinit) struct session session = {.profile = profile_create()};
    struct error *const failure = arguments->command
                                      ? sample_command_runs(&session, settings, arguments->command)
                                      : sample_process(&session, settings, &arguments->operands);
    if (failure)
        return target_option_outlast(failure, &session.launch, status);
    struct error *const error = report(&session);
    if (arguments->command)
        *status = launch_wait(&session.launch);
    return error;
}

const struct command sample_command = {
    .name = "sample",
    .is_tool = true,
    .summary = "Show what every thread is doing, running or waiting",
    .usage = "sample PID|NAME [DURATION [INTERVAL]] [OPTION...]\n"
             "sample [DURATION [INTERVAL]] [OPTION...] -- COMMAND [ARG...]",
    .description =
        "Takes the stack of every thread, children included, every INTERVAL milliseconds\n"
        "(default 1) for DURATION seconds (default 10; a command, until it ends).\n"
        "The report goes to a file in $TMPDIR, and a summary to standard error.",
    .examples = "# Profile a command from start to end\n"
                "sample -- sqlite3 shop.db '.read report.sql'\n"
                "# Watch a running server for 5 seconds, and keep the profile\n"
                "sample nginx 5 --save nginx.pb.gz\n"
                "# Add up 100 runs of a short command\n"
                "sample --repeat 100 -- git status",
    .options = options,
    .operand_style = OPERANDS_ANYWHERE,
    .settings_size = sizeof(struct settings),
    .run = run,
};
