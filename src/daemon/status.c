#include "daemon/status.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/events.h"

#include <inttypes.h>
#include <unistd.h>

uint64_t daemon_samples(const struct daemon *daemon)
{
    return daemon->closed_samples + (uint64_t)profile_total(daemon->collector->profile, 0);
}

uint64_t daemon_losses(const struct daemon *daemon)
{
    uint64_t losses = daemon->closed_losses;
    uint64_t count = 0;
    vector_for_each (property, &daemon->collector->profile->properties)
        if (text_starts_with(property->key, PROPERTY_LOST_PREFIX) &&
            number_parse(property->value, &count))
            losses += count;
    return losses;
}

/* Writes nothing for an empty text. */
static void write_text(FILE *stream, const char *name, const char *text)
{
    AUTO_FREE char *escaped = text_escaped(text, NULL);
    if (*text)
        fprintf(stream, "%-20s %s\n", name, escaped);
}

static void write_count(FILE *stream, const char *name, uint64_t count)
{
    fprintf(stream, "%-20s %" PRIu64 "\n", name, count);
}

static void write_sampling(const struct daemon *daemon, FILE *stream)
{
    const struct profile *const profile = daemon->collector->profile;
    write_text(stream, "scope", daemon->options->scope_text);
    write_text(stream, "source", profile_property(profile, PROPERTY_SOURCE));
    write_text(stream, "epoch", daemon->epoch.name);
    AUTO_FREE struct profile_events events = profile_events(profile);
    vector_for_each (event, &events)
        fprintf(stream, "%-20s %" PRId64 " %s:%" PRIu64 ":%u\n", "event",
                profile_total(profile, event->samples_column), event->name, event->period,
                event->counted);
    write_count(stream, "processes", daemon->collector->tree.processes.count);
    write_count(stream, "samples", daemon_samples(daemon));
    write_count(stream, "lost", daemon_losses(daemon));
}

static void write_writing(const struct daemon *daemon, FILE *stream)
{
    const struct writer_status status = writer_status(daemon->writer);
    write_count(stream, "flushes", daemon->flushes);
    write_count(stream, "epochs_removed", status.removed_epochs);
    write_count(stream, "write_failures", status.failures);
    write_count(stream, "files_waiting", status.waiting_files);
    write_count(stream, "files_dropped", status.dropped_files);
    write_text(stream, "write_error", status.last_error);
}

static void write_pushing(struct pusher *pusher, FILE *stream)
{
    const struct pusher_status status = pusher_status(pusher);
    write_count(stream, "push_sent", status.sent);
    write_count(stream, "push_waiting", status.waiting);
    write_count(stream, "push_retried", status.retried);
    write_count(stream, "push_refused", status.refused);
    write_count(stream, "push_dropped", status.dropped);
    write_text(stream, "push_last_retry", status.last_retry);
    write_text(stream, "push_last_refusal", status.last_refusal);
}

char *daemon_status(struct daemon *daemon)
{
    epoch_collector_describe(daemon->collector);
    char *text = NULL;
    size_t size = 0;
    FILE *const stream = open_memstream(&text, &size);
    if (!stream)
        return string_copy("");
    write_count(stream, "pid", (uint64_t)getpid());
    write_count(stream, "seconds", (clock_now_ns() - daemon->started_ns) / NS_PER_SECOND);
    write_sampling(daemon, stream);
    write_writing(daemon, stream);
    if (daemon->pusher)
        write_pushing(daemon->pusher, stream);
    fclose(stream);
    return text;
}
