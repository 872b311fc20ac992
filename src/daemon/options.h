/* What the command line asks of dcpid. */
#pragma once

#include "collect/dcpi/epochs.h"
#include "push/pusher.h"
#include "store/run_log.h"
#include "store/writer.h"

struct daemon_options {
    struct epoch_collector_options collector;
    struct writer_options writer;
    struct pusher_options pusher; /* not used without a URL */
    const char *scope_text;
    struct launch *launch; /* prepared for SCOPE_COMMAND, delayed for SCOPE_PROCESS; or NULL */
    struct run_log *log;   /* is given each epoch as it closes; may be NULL */
    uint64_t flush_interval_ns, epoch_interval_ns;
    uint64_t duration_ns; /* 0: no end */
};
