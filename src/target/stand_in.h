/* Keeps SIGKILL away from a tracer, which could otherwise die between stopping a thread and
 * repairing its system call.
 *
 * The process that the user started stays behind as a stand-in: it passes signals on, and ends as
 * its child does. The child, with another name and process group, does the work. If the stand-in
 * is killed, the child is asked to end as by SIGTERM, and dies if a second passes without progress.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns only in the process that is to trace `target`. Call it before making threads. */
void stand_in_leave(pid_t target);
bool stand_in_was_killed(void);
void stand_in_note_progress(void);
/* Whether `pid` is profkit itself, or its stand-in. */
bool stand_in_is_own(pid_t pid);
