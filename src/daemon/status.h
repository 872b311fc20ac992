/* What the daemon has done so far. */
#pragma once

#include "daemon/state.h"

/* Since the daemon started. */
uint64_t daemon_samples(const struct daemon *daemon);
uint64_t daemon_losses(const struct daemon *daemon);
/* The reply to `dcpictl status`. The caller frees it. */
char *daemon_status(struct daemon *daemon);
