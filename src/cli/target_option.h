/* The options with which every profiling tool chooses what it profiles, and from when. */
#pragma once

#include "cli/command.h"
#include "profile/profile.h"
#include "target/launch.h"

#include <limits.h>

struct target_settings {
    uint64_t pid, delay_ns;
    bool no_children, no_arguments;
};

#define TARGET_FIELD(base, field) ((base) + offsetof(struct target_settings, field))

/* Entries for an option table; `base` is the offset of a struct target_settings. */
/* clang-format off */
#define TARGET_OPTIONS(base) \
    {"pid", 'p', OPTION_NUMBER, TARGET_FIELD(base, pid), "PID", \
     "attach to a running process and its descendants", 1, INT_MAX}, \
    {"no-children", 0, OPTION_FLAG, TARGET_FIELD(base, no_children), NULL, \
     "leave the descendants of the process or command out"}, \
    {"delay", 0, OPTION_CUSTOM, TARGET_FIELD(base, delay_ns), "TIME", \
     "begin after this long; a command runs meanwhile", .parse = target_option_parse_delay}, \
    {"no-args", 0, OPTION_FLAG, TARGET_FIELD(base, no_arguments), NULL, \
     "record no command lines, which may hold secrets"}
/* clang-format on */

/* Unlike other times, it may be 0. */
MUST_USE struct error *target_option_parse_delay(const struct option *option, const char *value,
                                                 void *settings);
/* Waits out the delay, if there is one, and fails if process `pid` (0 if there is none) ends first.
 * A prepared command (else NULL) is released first, and is then attached to like any process. */
MUST_USE struct error *target_option_delay(const struct target_settings *settings, pid_t pid,
                                           struct launch *launch);
/* A delayed command that could not be profiled is already at work. This tells of `error` at once,
 * waits for the command and sets `*status`. In any other case it returns `error`. */
MUST_USE struct error *target_option_outlast(struct error *error, struct launch *launch,
                                             int *status);
/* Lets reports say what was left out. */
void target_option_record(const struct target_settings *settings, struct profile *profile);
