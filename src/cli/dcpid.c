#include "base/clock.h"
#include "base/notice.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/outputs.h"
#include "cli/runtime_option.h"
#include "cli/source_option.h"
#include "cli/target_option.h"
#include "daemon/daemon.h"
#include "profile/events.h"
#include "store/load.h"
#include "target/find.h"
#include "target/signals.h"

#include <inttypes.h>
#include <sys/utsname.h>

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)

enum {
    SECONDS_IN_A_DAY = 86400,
    DEFAULT_RETAINED_DAYS = 35,
    DEFAULT_QUEUE_BYTES = 8 << 20,
    DEFAULT_SERIES = 200,
    MOST_LOGGED_BYTES = 64 << 20,
};

struct settings {
    struct daemon_options daemon;
    struct sampled_event events[MOST_SAMPLED_EVENTS];
    struct output_settings outputs;
    struct target_settings target;
    bool has_retain;
};

static struct error *add_event(const struct option *option, const char *value, void *context)
{
    (void)option;
    struct settings *const settings = context;
    size_t *const count = &settings->daemon.collector.event_count;
    if (*count == MOST_SAMPLED_EVENTS)
        return error_usage("at most %d events can be sampled at once", MOST_SAMPLED_EVENTS);
    TRY(sampled_event_parse(value, &settings->events[*count]));
    for (size_t i = 0; i < *count; i++)
        if (text_equal(settings->events[i].name, settings->events[*count].name))
            return error_usage("the event %s is named twice", settings->events[i].name);
    ++*count;
    return NULL;
}

static struct error *set_retain(const struct option *option, const char *value, void *context)
{
    (void)option;
    struct settings *const settings = context;
    double days = 0;
    uint64_t ns = 0;
    if (!number_parse_fraction(value, &days))
        days =
            number_parse_time(value, 0, &ns) ? (double)ns / NS_PER_SECOND / SECONDS_IN_A_DAY : -1;
    if (days < 0 || days > 1e6)
        return error_usage(
            "--retain takes a number of days up to a million, or a time such as 12h, not '%s'",
            value);
    /* With 0, even an epoch of this very second is too old. */
    settings->daemon.writer.max_age = days > 0 ? (int64_t)(days * SECONDS_IN_A_DAY) : -1;
    settings->has_retain = true;
    return NULL;
}

static struct error *set_size(const struct option *option, const char *value, void *settings)
{
    if (!number_parse_size(value, (uint64_t *)((char *)settings + option->offset)))
        return error_usage("--%s takes a size such as 500M or 2G, not '%s'", option->name, value);
    return NULL;
}

static struct error *set_readers(const struct option *option, const char *value, void *context)
{
    (void)option;
    mode_t *const mode = &((struct settings *)context)->daemon.writer.file_mode;
    *mode = text_equal(value, "group") ? 0640 : text_equal(value, "all") ? 0644 : 0;
    return *mode ? NULL : error_usage("--readable-by takes group or all, not '%s'", value);
}

static struct error *check(const struct settings *settings, const struct arguments *arguments)
{
    const struct daemon_options *const daemon = &settings->daemon;
    const struct pusher_options *const push = &daemon->pusher;
    if (!arguments->operands.count)
        return error_usage("name the database: a directory, which is made if it is missing");
    if (arguments->operands.count > 1)
        return error_usage("there is one database, and a command must follow '--': '%s'",
                           arguments->operands.items[1]);
    if (!!settings->target.pid + !!daemon->collector.scope.cgroup + !!arguments->command > 1)
        return error_usage("give only one of --pid, --cgroup and a command");
    if (settings->target.no_children && !settings->target.pid && !arguments->command)
        return error_usage("--no-children needs --pid or a command");
    if (!push->url && (push->service || push->tenant || push->ca_file || push->token_file ||
                       push->user || push->timeout_ns || push->queue_bytes || push->most_series))
        return error_usage("the options for pushing need --push URL");
    if (push->service && !*push->service)
        return error_usage("--service takes a name");
    if (MIN(daemon->flush_interval_ns - 1, daemon->epoch_interval_ns - 1) <
        SHORTEST_INTERVAL_NS - 1)
        return error_usage("--flush-every and --epoch-every take at least 0.01 seconds");
    return NULL;
}

static void set_defaults(struct settings *settings)
{
    struct daemon_options *const daemon = &settings->daemon;
    daemon->collector.events = settings->events;
    daemon->flush_interval_ns = daemon->flush_interval_ns ?: 60 * NS_PER_SECOND;
    daemon->epoch_interval_ns = daemon->epoch_interval_ns ?: 3600 * NS_PER_SECOND;
    daemon->writer.file_mode = daemon->writer.file_mode ?: 0600;
    if (!settings->has_retain)
        daemon->writer.max_age = DEFAULT_RETAINED_DAYS * SECONDS_IN_A_DAY;
    daemon->pusher.timeout_ns = daemon->pusher.timeout_ns ?: 10 * NS_PER_SECOND;
    daemon->pusher.queue_bytes = daemon->pusher.queue_bytes ?: DEFAULT_QUEUE_BYTES;
    daemon->pusher.most_series = daemon->pusher.most_series ?: DEFAULT_SERIES;
    daemon->collector.needs_time = daemon->pusher.url;
}

/* What a run holds while it lasts. */
struct run {
    struct launch launch;
    struct outputs outputs;
    struct run_log log;
    struct utsname machine;
    char *scope_text, *subject;
};

static void run_deinit(struct run *run)
{
    if (run->launch.pid)
        launch_deinit(&run->launch);
    outputs_discard(&run->outputs);
    run_log_deinit(&run->log);
    free(run->scope_text);
    free(run->subject);
}

static struct error *choose_scope(struct settings *settings, char *const *command, struct run *run)
{
    struct scope *const scope = &settings->daemon.collector.scope;
    if (command) {
        TRY(launch_prepare(&(struct launch_options){.argv = command}, &run->launch));
        settings->daemon.launch = &run->launch;
        *scope = (struct scope){settings->target.delay_ns ? SCOPE_PROCESS : SCOPE_COMMAND,
                                .pid = run->launch.pid};
        run->subject = string_copy(text_base_name(command[0]));
        run->scope_text =
            string_format("the command %s%s", run->subject,
                          settings->target.no_children ? " without its children" : "");
    } else if (settings->target.pid) {
        scope->kind = SCOPE_PROCESS;
        TRY(find_process_by_id((pid_t)settings->target.pid, &scope->pid));
        struct proc_status status = {0};
        proc_read_status(scope->pid, &status);
        run->subject = string_copy(status.name);
        run->scope_text = string_format("process %d (%s)%s", scope->pid, status.name,
                                        settings->target.no_children ? "" : " and its children");
    } else if (scope->cgroup) {
        scope->kind = SCOPE_CGROUP;
        run->subject = string_copy(text_base_name(scope->cgroup));
        run->scope_text = string_format("the cgroup %s", scope->cgroup);
    } else {
        run->scope_text = string_copy("the whole machine");
    }
    return NULL;
}

static struct error *write_outputs(const char *database, const struct daemon_result *result,
                                   struct run *run)
{
    AUTO_PROFILE struct profile *profile = store_load_run(database, &run->log);
    AUTO_FREE struct profile_events events = profile_events(profile);
    const int64_t saved = events.count ? profile_total(profile, events.items[0].samples_column) : 0;
    if ((uint64_t)saved < result->samples) {
        profile_warn(profile,
                     "Only %" PRId64 " of the run's %" PRIu64
                     " samples were still in the database.",
                     saved, result->samples);
        notice("%s", vector_last(&profile->properties).value);
    }
    return outputs_write(&run->outputs, profile);
}

static struct error *open_outputs(struct settings *settings, char *const *command, struct run *run)
{
    struct daemon_options *const daemon = &settings->daemon;
    AUTO_FREE char *lock = string_format("%s/" DATABASE_LOCK, daemon->writer.database);
    const char *const others[] = {daemon->pusher.token_file, daemon->pusher.ca_file,
                                  daemon->writer.database, lock};
    const struct files_in_use in_use = {command, (pid_t)settings->target.pid, others,
                                        COUNT_OF(others)};
    run->log.most_bytes = MOST_LOGGED_BYTES;
    if (settings->outputs.save || settings->outputs.html)
        daemon->log = &run->log;
    return outputs_open(&settings->outputs, NULL, 0, &in_use, &run->outputs);
}

static struct error *profile(struct settings *settings, char *const *command, struct run *run)
{
    struct daemon_options *const daemon = &settings->daemon;
    uname(&run->machine);
    daemon->scope_text = run->scope_text;
    daemon->pusher.host = run->machine.nodename;
    if (!daemon->pusher.service)
        daemon->pusher.service = run->subject && *run->subject ? run->subject : "machine";
    daemon->collector.scope.no_children = daemon->collector.source.no_children =
        settings->target.no_children;
    TRY(open_outputs(settings, command, run));
    TRY(target_option_delay(&settings->target, daemon->collector.scope.pid, daemon->launch));
    struct daemon_result result = {0};
    struct error *const error = daemon_run(daemon, &result);
    if (!error)
        notice("%" PRIu64 " sample%s written to %s", result.samples, text_plural(result.samples),
               daemon->writer.database);
    if (!daemon->log || !result.has_run)
        return error;
    struct error *const output_error = write_outputs(daemon->writer.database, &result, run);
    if (error)
        notice_error(output_error);
    return error ?: output_error;
}

static struct error *run(void *context, const struct arguments *arguments, int *status)
{
    struct settings *const settings = context;
    TRY(check(settings, arguments));
    set_defaults(settings);
    settings->daemon.writer.database = arguments->operands.items[0];
    signals_hold();
    CLEANUP(run_deinit) struct run run = {0};
    TRY(choose_scope(settings, arguments->command, &run));
    struct error *const error = profile(settings, arguments->command, &run);
    if (error && run.launch.delay_ns)
        return target_option_outlast(error, &run.launch, status);
    if (run.launch.is_released)
        *status = launch_wait(&run.launch);
    return error;
}

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {"event", 0, OPTION_CUSTOM, 0, "NAME[:PERIOD]",
     "what to sample (default: cycles, or cpu_clock); may repeat", .parse = add_event},
    {"stacks", 0, OPTION_FLAG, AT(daemon.collector.with_stacks), NULL, "keep call stacks too"},
    {"no-lines", 0, OPTION_FLAG, AT(daemon.collector.skip_lines), NULL,
     "save procedure names only, and never read debug information for lines"},
    RUNTIME_OPTIONS(AT(daemon.collector.runtimes)),
    TARGET_OPTIONS(AT(target)),
    {"cgroup", 0, OPTION_TEXT, AT(daemon.collector.scope.cgroup), "PATH", "only this cgroup"},
    {"duration", 0, OPTION_SECONDS, AT(daemon.duration_ns), "SECONDS", "end after this long"},
    SOURCE_OPTIONS(AT(daemon.collector.source)),
    {"flush-every", 0, OPTION_SECONDS, AT(daemon.flush_interval_ns), "SECONDS",
     "write and push this often (default: 60)"},
    {"epoch-every", 0, OPTION_SECONDS, AT(daemon.epoch_interval_ns), "SECONDS",
     "start a new epoch this often (default: 3600)"},
    {"retain", 0, OPTION_CUSTOM, 0, "DAYS",
     "remove older epochs, but never the last three (default: 35)", .parse = set_retain},
    {"max-size", 0, OPTION_CUSTOM, AT(daemon.writer.max_size), "BYTES",
     "remove the oldest epochs to stay below this, such as 2G", .parse = set_size},
    {"readable-by", 0, OPTION_CUSTOM, 0, "group|all", "let others read new files",
     .parse = set_readers},
    {"push", 0, OPTION_TEXT, AT(daemon.pusher.url), "URL", "also send to this Pyroscope server"},
    {"service", 0, OPTION_TEXT, AT(daemon.pusher.service), "NAME",
     "its service_name there (default: what is sampled)"},
    {"push-token-file", 0, OPTION_TEXT, AT(daemon.pusher.token_file), "FILE",
     "holds the token (default: $" PUSH_TOKEN_VARIABLE ")"},
    {"push-user", 0, OPTION_TEXT, AT(daemon.pusher.user), "NAME",
     "send the token as this user's password"},
    {"push-tenant", 0, OPTION_TEXT, AT(daemon.pusher.tenant), "ID", "sent as X-Scope-OrgID"},
    {"push-ca", 0, OPTION_TEXT, AT(daemon.pusher.ca_file), "FILE", "certificates to trust"},
    {"push-timeout", 0, OPTION_SECONDS, AT(daemon.pusher.timeout_ns), "SECONDS",
     "for one request (default: 10)"},
    {"push-queue", 0, OPTION_CUSTOM, AT(daemon.pusher.queue_bytes), "BYTES",
     "how much may wait for the server (default: 8M)", .parse = set_size},
    {"push-series", 0, OPTION_NUMBER, AT(daemon.pusher.most_series), "N",
     "how many sets of labels to keep apart there (default: 200)", 1, INT32_MAX},
    OUTPUT_OPTIONS(AT(outputs)),
    {0},
};

const struct command dcpid_command = {
    .name = "dcpid",
    .is_tool = true,
    .summary = "Profile a machine all the time, into a database",
    .usage = "dcpid [options] [--pid PID | --cgroup PATH] DATABASE [-- COMMAND [ARG...]]",
    .description =
        "Stays in the foreground, and samples the whole machine with its kernel, or a cgroup;\n"
        "both need root or CAP_PERFMON. A process or a command needs neither.\n"
        "dcpictl controls it. dcpiprof, dcpilist, dcpitopcounts, dcpistats, dcpicat and\n"
        "'profkit report' read the database.",
    .examples = "# The whole machine, until it is stopped\n"
                "sudo profkit dcpid /var/lib/dcpid\n"
                "# One build, and then where its time went\n"
                "profkit dcpid db -- make -j8 && profkit dcpiprof -db db -i",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
