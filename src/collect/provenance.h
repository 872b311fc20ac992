/* The properties that say who made a profile, where, and of what. */
#pragma once

#include "events/threads/thread_sampler.h"
#include "profile/profile.h"

/* The tool, this machine and the time. Call it as the run starts. */
void provenance_record_run(struct profile *profile, const char *tool);
/* A process that runs, or a command (else NULL) that is prepared. */
void provenance_record_process(struct profile *profile, pid_t pid, const struct launch *launch);
/* How a launched command has ended, or that it has not; a failure is also a warning. Call it as the
 * run ends. `launch` may be NULL. */
void provenance_record_ending(struct profile *profile, struct launch *launch);
/* "exit 3" or "SIGSEGV". The caller frees it. */
NEVER_NULL char *provenance_describe_status(int wait_status);
/* The source, its stops and its losses; a second call adds to the first. */
void provenance_record_source(struct profile *profile, const struct source_result *result);
