/* The options that every sampler takes. */
#pragma once

#include "cli/command.h"
#include "events/threads/thread_sampler.h"

/* Entries for an option table; `base` is the offset of a struct source_options in the settings. */
#define SOURCE_OPTIONS(base) \
    {"no-stop",   0, \
     OPTION_FLAG, (base) + offsetof(struct source_options, no_stop), \
     NULL,        "never stop a thread, even if some stacks are then missing"}, \
    { \
        "source", 0, OPTION_CUSTOM, (base) + offsetof(struct source_options, kind), "perf|ptrace", \
            "force one source of samples", .parse = source_option_parse \
    }

MUST_USE struct error *source_option_parse(const struct option *option, const char *value,
                                           void *settings);
