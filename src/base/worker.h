/* A thread beside the main one, which leaves every signal to that. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

MUST_USE struct error *worker_start(void *(*run)(void *context), void *context, pthread_t *out);
/* False if it still runs after that long. UINT64_MAX waits for ever. */
bool worker_join(pthread_t worker, uint64_t patience_ns);
