/* Tells the probes that their tracer has died.
 *
 * From then on a new thread or fork inherits its creator's block, and nobody reads the log, so the
 * probes must stop. A word in the log is a robust futex of the tracing thread, and the kernel takes
 * the id out of it as that thread ends, before it lets any of the target's threads go. */
#pragma once

#include "probe/runtime/heap_log.h"

/* Both are for the tracing thread, which can have no robust mutexes. They use the page before the
 * log, which must be profkit's alone. */
void lifeline_tie(struct heap_log *log);
void lifeline_untie(struct heap_log *log);
