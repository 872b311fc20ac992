#include "daemon/daemon.h"

#include "base/clock.h"
#include "base/notice.h"
#include "base/text.h"
#include "collect/provenance.h"
#include "daemon/flush.h"
#include "daemon/status.h"
#include "target/signals.h"

#include <poll.h>

/* Returns the time until the rings must be looked at again. */
static uint64_t drain(const struct daemon *daemon)
{
    return daemon->collector->sampler ? scope_sampler_drain(daemon->collector->sampler) : 0;
}

static void reply(const struct control_request *request, struct error *error, const char *text)
{
    control_reply(request->client, error, text);
    error_destroy(error);
}

static struct error *set_label(const struct daemon *daemon, const struct control_request *request)
{
    if (epoch_collector_label(daemon->collector, request->pid,
                              request->text + strlen(CONTROL_LABEL)))
        return NULL;
    return error_new("this dcpid samples only %s, so it would not see the command",
                     request->pid ? daemon->options->scope_text : "its own PID namespace");
}

static void serve(struct daemon *daemon, const struct control_request *request)
{
    const char *const text = request->text;
    if (text_equal(text, CONTROL_FLUSH)) {
        daemon_flush(daemon, FLUSH_ONLY, request->client);
    } else if (text_equal(text, CONTROL_EPOCH)) {
        daemon_flush(daemon, FLUSH_AND_START_EPOCH, request->client);
    } else if (text_equal(text, CONTROL_QUIT)) {
        vector_push(&daemon->quitters, request->client);
    } else if (text_equal(text, CONTROL_STATUS)) {
        AUTO_FREE char *status = daemon_status(daemon);
        reply(request, NULL, status);
    } else if (text_starts_with(text, CONTROL_LABEL)) {
        reply(request, set_label(daemon, request), "");
    } else {
        reply(request, error_new("this dcpid does not know that request"), NULL);
    }
}

static void serve_requests(struct daemon *daemon)
{
    for (struct control_request request; control_receive(daemon->control, &request);) {
        drain(daemon); /* the answer covers all that happened before the request */
        serve(daemon, &request);
    }
}

/* Does what is due. Returns whether the daemon goes on. */
static bool keep_time(struct daemon *daemon)
{
    const uint64_t now = clock_now_ns();
    if (daemon->quitters.count || now >= daemon->end_ns)
        return false;
    if (now >= daemon->next_epoch_ns)
        daemon_flush(daemon, FLUSH_AND_START_EPOCH, -1);
    else if (now >= daemon->next_flush_ns)
        daemon_flush(daemon, FLUSH_ONLY, -1);
    else if (now >= daemon->next_push_ns)
        daemon_push(daemon);
    return true;
}

static uint64_t next_duty_ns(const struct daemon *daemon)
{
    const uint64_t write_ns = MIN(daemon->next_flush_ns, daemon->next_epoch_ns);
    const uint64_t other_ns = MIN(daemon->next_push_ns, daemon->end_ns);
    return MIN(write_ns, other_ns);
}

static bool has_target_ended(const struct daemon *daemon)
{
    const struct scope *const scope = &daemon->options->collector.scope;
    return scope->kind == SCOPE_PROCESS &&
           !process_tree_process(&daemon->collector->tree, scope->pid);
}

static void announce(const struct daemon *daemon)
{
    const struct epoch_collector *const collector = daemon->collector;
    if (collector->refusal)
        notice("%s, so threads are sampled through ptrace, which costs more",
               collector->refusal->message);
    else if (collector->sampler && !perf_access()->sees_kernel)
        notice("this user may not sample the kernel, so only user code is counted");
    if (daemon->pusher && !epoch_collector_has_clock(collector))
        notice("the server will have no CPU view; add --event cpu_clock for one");
    if (!daemon->options->launch)
        notice("sampling %s in %s, into %s", collector->events[0].name, daemon->options->scope_text,
               daemon->options->writer.database);
}

/* Once sampling is known to work, so that a refusal leaves no empty epoch behind. */
static void begin(struct daemon *daemon)
{
    if (daemon->started_ns)
        return;
    const uint64_t duration_ns = daemon->options->duration_ns;
    daemon->started_ns = clock_now_ns();
    daemon->end_ns = duration_ns ? daemon->started_ns + duration_ns : UINT64_MAX;
    daemon_open_epoch(daemon, -1);
    announce(daemon);
}

static struct error *run_with_perf(struct daemon *daemon)
{
    struct launch *const launch = daemon->options->launch;
    if (launch_is_followed(launch)) {
        launch_release(launch);
        TRY(launch_confirm(launch));
    }
    begin(daemon);
    enum { SIGNALS, CONTROL, RINGS };
    struct pollfd watched[] = {[SIGNALS] = {signals_hold(), POLLIN},
                               [CONTROL] = {control_fd(daemon->control), POLLIN},
                               [RINGS] = {scope_sampler_fd(daemon->collector->sampler), POLLIN}};
    for (;;) {
        const uint64_t drain_ns = drain(daemon) + clock_now_ns();
        if (watched[CONTROL].revents)
            serve_requests(daemon);
        if ((watched[SIGNALS].revents && (signals_poll() || (launch && launch_poll(launch)))) ||
            has_target_ended(daemon) || !keep_time(daemon))
            break;
        const uint64_t wake_ns = MIN(drain_ns, next_duty_ns(daemon));
        const uint64_t now = clock_now_ns();
        const struct timespec wait = clock_timespec(wake_ns > now ? wake_ns - now : 0);
        ppoll(watched, COUNT_OF(watched), &wait, NULL);
    }
    drain(daemon);
    return NULL;
}

/* A source has one context for its sink and its heartbeat, and that is the collector. */
static bool heartbeat(void *collector, uint64_t now_ns)
{
    (void)now_ns;
    struct daemon *const daemon = ((struct epoch_collector *)collector)->owner;
    begin(daemon);
    serve_requests(daemon);
    return keep_time(daemon);
}

static struct error *run_with_source(struct daemon *daemon)
{
    struct epoch_collector *const collector = daemon->collector;
    collector->owner = daemon;
    struct sample_sink sink = epoch_collector_sink(collector);
    sink.heartbeat = heartbeat;
    const struct source_options options = epoch_collector_source_options(collector);
    struct source_result result;
    TRY(thread_sampler_run(&options, &sink, &collector->tree, collector->options.scope.pid,
                           daemon->options->launch, &result));
    begin(daemon);
    result.has_books = false; /* each epoch has its own */
    provenance_record_source(collector->profile, &result);
    if (*result.limit)
        notice("%s", result.limit);
    return NULL;
}

static struct error *run(struct daemon *daemon, struct daemon_result *out)
{
    const struct daemon_options *const options = daemon->options;
    if (options->pusher.url)
        TRY(pusher_create(&options->pusher, &daemon->pusher));
    TRY(epoch_collector_create(&options->collector, &daemon->collector));
    TRY(writer_create(&options->writer, &daemon->writer));
    TRY(control_create(options->writer.database, &daemon->control));
    TRY(daemon->collector->sampler ? run_with_perf(daemon) : run_with_source(daemon));
    provenance_record_ending(daemon->collector->profile, options->launch);
    daemon_flush(daemon, FLUSH_LAST, -1);
    out->has_run = true;
    out->samples = daemon_samples(daemon);
    return error_wrap(writer_settle(daemon->writer), options->log
                                                         ? "the database lacks the last samples"
                                                         : "the last samples are lost");
}

struct error *daemon_run(const struct daemon_options *options, struct daemon_result *out)
{
    struct daemon daemon = {options};
    struct error *const error = run(&daemon, out);
    epoch_collector_destroy(daemon.collector);
    control_destroy(daemon.control);
    writer_destroy(daemon.writer);
    pusher_destroy(daemon.pusher);
    /* Only now, so that the next daemon can start as soon as `dcpiquit` returns. */
    vector_for_each (client, &daemon.quitters)
        control_reply(*client, error, "");
    vector_deinit(&daemon.quitters);
    vector_deinit(&daemon.flushed.values);
    vector_deinit(&daemon.pushed.values);
    return error;
}
