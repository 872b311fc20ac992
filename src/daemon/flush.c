#include "daemon/flush.h"

#include "base/clock.h"
#include "daemon/status.h"
#include "profile/epoch_keys.h"
#include "store/epoch_files.h"

#include <malloc.h>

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

void daemon_open_epoch(struct daemon *daemon, int client)
{
    struct profile *const profile = daemon->collector->profile;
    daemon->epoch = epoch_next(daemon->options->writer.database, &daemon->epoch,
                               profile->time_ns / (int64_t)NS_PER_SECOND);
    profile_set_property(profile, PROPERTY_DATABASE_VERSION, "%d", DATABASE_VERSION);
    profile_set_property(profile, PROPERTY_EPOCH, "%s", daemon->epoch.name);
    profile_set_property(profile, PROPERTY_SCOPE, "%s", daemon->options->scope_text);
    vector_deinit(&daemon->flushed);
    daemon->flushed_through_ns = 0;
    daemon->next_epoch_ns = daemon->collector->started_ns + daemon->options->epoch_interval_ns;
    daemon->next_flush_ns = daemon->collector->started_ns + daemon->options->flush_interval_ns;
    submit(daemon, &(struct batch){.epoch = daemon->epoch}, client, true);
}

/* A server adds up what it is sent, so it gets only what is new. */
static void push_news(const struct daemon *daemon, const struct profile *profile)
{
    AUTO_FREE int64_t *news = memory_zeroed(profile->values.count + 1, sizeof *news);
    for (size_t i = 0; i < profile->values.count; i++)
        news[i] =
            profile->values.items[i] - (i < daemon->flushed.count ? daemon->flushed.items[i] : 0);
    const int64_t duration_ns = profile->duration_ns - daemon->flushed_through_ns;
    pusher_submit(daemon->pusher, profile, news,
                  (int64_t)clock_read_ns(CLOCK_REALTIME) - duration_ns, duration_ns);
}

static void write_news(struct daemon *daemon, bool closes_epoch, int client)
{
    const struct profile *const profile = daemon->collector->profile;
    struct batch batch = {.epoch = daemon->epoch,
                          .closes_epoch = closes_epoch,
                          .time_ns = profile->time_ns,
                          .duration_ns = profile->duration_ns};
    /* At the close every file is written, so that each has the epoch's final figures. */
    epoch_files_encode(profile, daemon->flushed.items,
                       closes_epoch ? 0 : daemon->flushed.count / profile->value_types.count,
                       &batch);
    submit(daemon, &batch, client, false);
    if (daemon->pusher)
        push_news(daemon, profile);
    vector_resize(&daemon->flushed, profile->values.count);
    if (profile->values.count)
        memcpy(daemon->flushed.items, profile->values.items,
               profile->values.count * sizeof(int64_t));
    daemon->flushed_through_ns = profile->duration_ns;
}

void daemon_flush(struct daemon *daemon, enum flush_kind kind, int client)
{
    epoch_collector_describe(daemon->collector);
    epoch_collector_resolve(daemon->collector);
    write_news(daemon, kind != FLUSH_ONLY, kind == FLUSH_ONLY ? client : -1);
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
