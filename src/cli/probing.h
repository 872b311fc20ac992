/* What the command lines of dappprof, dapptrace and perfcnt share. */
#pragma once

#include "cli/outputs.h"
#include "cli/target_option.h"
#include "probe/engine/engine.h"

struct probing_settings {
    struct target_settings target;
    uint64_t duration_ns;
    const char *out;
    bool trusts_seccomp;
    struct output_settings outputs;
};

#define PROBING_FIELD(base, field) ((base) + offsetof(struct probing_settings, field))

/* Entries for an option table; `base` is the offset of a struct probing_settings. */
/* clang-format off */
#define PROBING_OPTIONS(base) \
    TARGET_OPTIONS(PROBING_FIELD(base, target)), \
    {"duration", 0, OPTION_SECONDS, PROBING_FIELD(base, duration_ns), "SECONDS", \
     "take the probes out after this long"}, \
    {"trust-seccomp", 0, OPTION_FLAG, PROBING_FIELD(base, trusts_seccomp), NULL, \
     "probe a process that has a seccomp filter of its own"}, \
    {"out", 0, OPTION_TEXT, PROBING_FIELD(base, out), "FILE", "write the report there"}, \
    OUTPUT_OPTIONS(PROBING_FIELD(base, outputs))
/* clang-format on */

struct timing_settings {
    bool latency, light;
    uint64_t slowest;
};

#define TIMING_FIELD(base, field) ((base) + offsetof(struct timing_settings, field))

/* Likewise, for a struct timing_settings. */
/* clang-format off */
#define TIMING_OPTIONS(base) \
    {"latency", 0, OPTION_FLAG, TIMING_FIELD(base, latency), NULL, \
     "a table of each function's percentiles, with units"}, \
    {"slowest", 0, OPTION_NUMBER, TIMING_FIELD(base, slowest), "N", \
     "--latency, and the N longest calls of the heaviest functions", 1, SLOWEST_LIMIT}, \
    {"light", 0, OPTION_FLAG, TIMING_FIELD(base, light), NULL, \
     "time only a part of the calls of very frequent, very short functions"}
/* clang-format on */

static inline bool timing_has_latency(const struct timing_settings *timing)
{
    return timing->latency || timing->slowest;
}

/* `keeps_classic` if an option has asked for a classic table. */
void timing_apply(const struct timing_settings *timing, bool keeps_classic,
                  struct probe_options *probes, struct profile *profile);

struct probing_tool {
    const char *name;
    const char *default_out;
    /* `options` has the target, and nothing yet about what to measure. */
    struct error *(*collect)(const void *settings, struct probe_options options,
                             struct profile *profile);
    /* May be NULL. It comes before `collect`, for a tool that writes while the target runs. */
    void (*take_outputs)(const void *settings, struct outputs *outputs);
};

/* Finds or launches the target, collects, reports, and waits for a launched command. */
MUST_USE struct error *probing_run(const struct probing_tool *tool, const void *tool_settings,
                                   const struct probing_settings *settings, char *const *command,
                                   int *status);
/* Says that the probes are in, and how to end the run. */
void probing_announce(void);
/* Sets a property that chooses the report's layout. */
void probing_show(struct profile *profile, const char *key, bool is_shown);
