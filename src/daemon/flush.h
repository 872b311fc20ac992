/* Hands the samples to the writer and the pusher, and starts epochs. */
#pragma once

#include "daemon/state.h"

enum flush_kind { FLUSH_ONLY, FLUSH_AND_START_EPOCH, FLUSH_LAST };

/* In these two, `client`, unless it is -1, is answered once all so far is on the disk.
 * The first names the collector's profile as the next epoch, and makes its directory. */
void daemon_open_epoch(struct daemon *daemon, int client);
void daemon_flush(struct daemon *daemon, enum flush_kind kind, int client);
/* Pushes between flushes, where those are far apart. */
void daemon_push(struct daemon *daemon);
