/* dcpid's loop. One thread drains the samples, answers the control socket and, at each flush, names
 * the new addresses and encodes the files that changed. The disk and the network have a thread
 * each (store/writer.h, push/pusher.h), so neither can make it wait. */
#pragma once

#include "daemon/options.h"

struct daemon_result {
    bool has_run;     /* so there may be something to save, even after a failure */
    uint64_t samples; /* of the first event */
};

/* Runs until a signal or a request asks for the end, the duration is over, or the process of the
 * scope ends. The caller has held the signals, and waits for a launched command afterwards. */
MUST_USE struct error *daemon_run(const struct daemon_options *options, struct daemon_result *out);
