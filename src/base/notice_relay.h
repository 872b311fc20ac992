/* Keeps messages from blocking, for a tracer whose standard error may be full of its own output.
 * Meanwhile `stderr` is a pipe that a thread empties, and what that cannot hold is lost. */
#pragma once

#include "base/worker.h"

#include <stdio.h>

struct notice_relay {
    FILE *original; /* NULL unless it has begun */
    int reading_end;
    pthread_t thread;
};

MUST_USE struct error *notice_relay_begin(struct notice_relay *relay);
/* Waits until all is written. Harmless on a zeroed or ended one, so it suits CLEANUP. */
void notice_relay_end(struct notice_relay *relay);
