#include "daemon/flush.h"

#include "base/clock.h"
#include "daemon/status.h"
#include "profile/epoch_keys.h"
#include "store/epoch_files.h"

#include <malloc.h>

/* A server refuses what began an hour ago, and most of that hour is needed for retries. */
#define LONGEST_PUSH_INTERVAL_NS (300 * NS_PER_SECOND)

struct answer {
    int client;
    char text[EPOCH_NAME_SIZE + 1];
};

static void send_answer(void *context, const struct error *error)
{
    AUTO_FREE struct answer *answer = context;
    control_reply(answer->client, error, answer->text);
}

static void submit(struct daemon *daemon, struct batch *batch, int client, bool names_epoch)
{
    if (client >= 0) {
        struct answer *const answer = memory_copy(&(struct answer){client}, sizeof *answer);
        if (names_epoch)
            snprintf(answer->text, sizeof answer->text, "%s\n", batch->epoch.name);
        batch->done = send_answer;
        batch->context = answer;
    }
    writer_submit(daemon->writer, batch);
}

static void set_mark(struct mark *mark, const struct profile *profile)
{
    vector_resize(&mark->values, profile->values.count);
    if (profile->values.count)
        memcpy(mark->values.items, profile->values.items, profile->values.count * sizeof(int64_t));
    mark->duration_ns = profile->duration_ns;
}

static void clear_mark(struct mark *mark)
{
    vector_deinit(&mark->values);
    mark->duration_ns = 0;
}

static void schedule_push(struct daemon *daemon)
{
    daemon->next_push_ns = daemon->pusher ? clock_now_ns() + LONGEST_PUSH_INTERVAL_NS : UINT64_MAX;
}

void daemon_open_epoch(struct daemon *daemon, int client)
{
    struct profile *const profile = daemon->collector->profile;
    daemon->epoch = epoch_next(daemon->options->writer.database, &daemon->epoch,
                               profile->time_ns / (int64_t)NS_PER_SECOND);
    profile_set_property(profile, PROPERTY_DATABASE_VERSION, "%d", DATABASE_PROFILE_VERSION);
    profile_set_property(profile, PROPERTY_EPOCH, "%s", daemon->epoch.name);
    profile_set_property(profile, PROPERTY_SCOPE, "%s", daemon->options->scope_text);
    clear_mark(&daemon->flushed);
    clear_mark(&daemon->pushed);
    schedule_push(daemon);
    daemon->next_epoch_ns = daemon->collector->started_ns + daemon->options->epoch_interval_ns;
    daemon->next_flush_ns = daemon->collector->started_ns + daemon->options->flush_interval_ns;
    struct batch batch = {.epoch = daemon->epoch};
    epoch_files_encode_header(profile, epoch_collector_stored_columns(daemon->collector), &batch);
    submit(daemon, &batch, client, true);
}

/* A server adds up what it is sent, so it gets only what is new. */
static void push_news(struct daemon *daemon)
{
    const struct profile *const profile = daemon->collector->profile;
    const struct mark *const pushed = &daemon->pushed;
    AUTO_FREE int64_t *news = memory_zeroed(profile->values.count + 1, sizeof *news);
    for (size_t i = 0; i < profile->values.count; i++)
        news[i] =
            profile->values.items[i] - (i < pushed->values.count ? pushed->values.items[i] : 0);
    pusher_submit(daemon->pusher, profile, news, profile->duration_ns - pushed->duration_ns);
    set_mark(&daemon->pushed, profile);
    schedule_push(daemon);
}

static void write_news(struct daemon *daemon, bool closes_epoch, int client)
{
    const struct profile *const profile = daemon->collector->profile;
    const struct mark *const flushed = &daemon->flushed;
    const size_t columns = epoch_collector_stored_columns(daemon->collector);
    struct batch batch = {.epoch = daemon->epoch, .closes_epoch = closes_epoch};
    /* At the close every file is written, so that each has the epoch's final figures. */
    epoch_files_encode(profile, columns, flushed->values.items,
                       closes_epoch ? 0 : flushed->values.count / profile->value_types.count,
                       &batch);
    submit(daemon, &batch, client, false);
    set_mark(&daemon->flushed, profile);
    if (closes_epoch && daemon->options->log)
        run_log_add(daemon->options->log, &daemon->epoch, profile, columns);
}

void daemon_push(struct daemon *daemon)
{
    epoch_collector_describe(daemon->collector);
    epoch_collector_resolve(daemon->collector);
    push_news(daemon);
    malloc_trim(0);
}

void daemon_flush(struct daemon *daemon, enum flush_kind kind, int client)
{
    epoch_collector_describe(daemon->collector);
    epoch_collector_resolve(daemon->collector);
    write_news(daemon, kind != FLUSH_ONLY, kind == FLUSH_ONLY ? client : -1);
    if (daemon->pusher)
        push_news(daemon);
    daemon->flushes++;
    daemon->next_flush_ns = clock_now_ns() + daemon->options->flush_interval_ns;
    if (kind == FLUSH_AND_START_EPOCH) {
        daemon->closed_samples = daemon_samples(daemon);
        daemon->closed_losses = daemon_losses(daemon);
        epoch_collector_next_epoch(daemon->collector);
        daemon_open_epoch(daemon, client);
    }
    malloc_trim(0);
}
