/* Starts a command as if the shell had: same arguments, descriptors, environment and signal state.
 * The child waits between fork and exec, so that events or a tracer can be put on it first. */
#pragma once

#include "base/error.h"
#include "target/group_witness.h"

#include <stdbool.h>
#include <sys/types.h>

struct launch_options {
    char *const *argv;
    char *const *environment; /* NAME=VALUE strings to set, NULL-terminated; may be NULL */
    bool fixed_addresses;     /* turn address randomisation off, with a notice if that is denied */
};

struct launch {
    pid_t pid;
    char *path; /* the file that is executed */
    int gate;   /* a socket: one byte lets the child exec, and a failure's errno comes back */
    struct group_witness witness;
    bool is_released, has_ended;
    uint64_t delay_ns; /* from its release until profiling began */
    int exit_status;   /* as a shell gives it: 128+N for signal N */
    int wait_status;   /* as `wait` does */
};

/* Whether there is a command that is profiled from its start, and so is not attached to. */
static inline bool launch_is_followed(const struct launch *launch)
{
    return launch && !launch->delay_ns;
}

/* Finds the command and forks. The error has the status 127 or 126 where the command is at fault.
 */
MUST_USE struct error *launch_prepare(const struct launch_options *options, struct launch *out);
/* Lets the child exec, without waiting for that. */
void launch_release(struct launch *launch);
/* Waits until the released child has exec'd or failed to. A tracer calls it after the child's exec
 * event or its exit, since a stopped child does neither. */
MUST_USE struct error *launch_confirm(struct launch *launch);
/* For a tracer whose own `waitpid` saw the command end. */
void launch_record_end(struct launch *launch, int wait_status);
/* Whether the command has ended; does not block, and leaves it in /proc. */
bool launch_is_over(const struct launch *launch);
/* The same, but reaps it. */
bool launch_poll(struct launch *launch);
/* Passes on the ending signals read so far that the command was not sent as well. */
void launch_forward_signals(struct launch *launch);
/* Waits for the end, and passes those on meanwhile. Returns the exit status. */
int launch_wait(struct launch *launch);
/* A child that was never released is ended without having run; a running one runs on. */
void launch_deinit(struct launch *launch);

/* Where `name` would be found as a command, or NULL. The caller frees it. */
char *launch_find_command(const char *name);
