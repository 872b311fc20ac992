/* dappprof's collector: probes at the entry and exits of every chosen function. */
#pragma once

#include "collect/calls/calls.h"
#include "profile/profile.h"

struct name_list {
    const char *const *items;
    size_t count;
};

/* For a tool that does more with the same probes. */
struct function_observer {
    void *context;
    /* Before the function's probes go in. Counters come in order. */
    void (*chosen)(void *context, uint32_t counter, const char *name, const char *module);
    /* The run is over and its samples are in the profile, whose locations have yet to be named. */
    void (*written)(void *context, const struct calls_writer *writer);
};

struct function_request {
    struct probe_options probes;
    bool has_elapsed;
    bool all_objects;
    struct name_list libraries;        /* with neither these nor `all_objects`, executables */
    struct name_list only, skip;       /* globs */
    bool explains;                     /* list each function that is not fully probed */
    struct function_observer observer; /* may be all zeroes */
};

/* If nothing was chosen in the whole run, that is an error. */
MUST_USE struct error *collect_functions(const struct function_request *request,
                                         struct profile *profile);
