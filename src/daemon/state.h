/* What the parts of the daemon share. */
#pragma once

#include "daemon/control.h"
#include "daemon/options.h"

/* The open epoch's profile as it was when last handed on. */
struct mark {
    VECTOR(int64_t) values;
    int64_t duration_ns;
};

struct daemon {
    const struct daemon_options *options;
    struct epoch_collector *collector;
    struct writer *writer;
    struct pusher *pusher; /* or NULL */
    struct control *control;

    struct epoch epoch;
    struct mark flushed, pushed;
    uint64_t next_flush_ns, next_push_ns, next_epoch_ns, end_ns;

    uint64_t started_ns, flushes;
    uint64_t closed_samples, closed_losses; /* in earlier epochs */
    VECTOR(int) quitters;                   /* clients that wait for the end */
};
