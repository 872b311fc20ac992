/* dcpid's loop. One thread drains the samples, answers the control socket and, at each flush, names
 * the new addresses and encodes the files that changed. The disk and the network have a thread
 * each (store/writer.h, push/pusher.h), so neither can make it wait. */
#pragma once

#include "collect/dcpi/epochs.h"
#include "push/pusher.h"
#include "store/writer.h"

struct daemon_options {
    struct epoch_collector_options collector;
    struct writer_options writer;
    struct pusher_options pusher; /* not used without a URL */
    const char *scope_text;
    struct launch *launch; /* prepared, for SCOPE_COMMAND; else NULL */
    uint64_t flush_interval_ns, epoch_interval_ns;
    uint64_t duration_ns; /* 0: no end */
};

struct daemon_result {
    struct epoch first, last;
    uint64_t samples; /* of the first event */
};

/* Runs until a signal or a request asks for the end, the duration is over, or the process of the
 * scope ends. The caller has held the signals, and waits for a launched command afterwards. */
MUST_USE struct error *daemon_run(const struct daemon_options *options, struct daemon_result *out);
