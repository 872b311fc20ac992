/* What the parts of the daemon share. */
#pragma once

#include "daemon/control.h"
#include "daemon/daemon.h"

struct daemon {
    const struct daemon_options *options;
    struct epoch_collector *collector;
    struct writer *writer;
    struct pusher *pusher; /* or NULL */
    struct control *control;

    struct epoch epoch, first_epoch;
    VECTOR(int64_t) flushed;    /* the profile's values at the last flush */
    int64_t flushed_through_ns; /* its duration then */
    uint64_t next_flush_ns, next_epoch_ns, end_ns;

    uint64_t started_ns, flushes;
    uint64_t closed_samples, closed_losses; /* in earlier epochs */
    VECTOR(int) quitters;                   /* clients that wait for the end */
};

enum flush_kind { FLUSH_ONLY, FLUSH_AND_START_EPOCH, FLUSH_LAST };

/* In these two, `client`, unless it is -1, is answered once all so far is on the disk.
 * The first names the collector's profile as the next epoch, and makes its directory. */
void daemon_open_epoch(struct daemon *daemon, int client);
void daemon_flush(struct daemon *daemon, enum flush_kind kind, int client);

/* Since the daemon started. */
uint64_t daemon_samples(const struct daemon *daemon);
uint64_t daemon_losses(const struct daemon *daemon);
/* The reply to `dcpictl status`. The caller frees it. */
char *daemon_status(struct daemon *daemon);
