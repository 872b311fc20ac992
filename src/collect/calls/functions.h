/* dappprof's collector: probes at the entry and exits of every chosen function. */
#pragma once

#include "probe/engine/engine.h"
#include "profile/profile.h"

struct name_list {
    const char *const *items;
    size_t count;
};

struct function_request {
    struct probe_options probes;
    bool has_elapsed;
    bool all_objects;
    struct name_list libraries;  /* with neither these nor `all_objects`, executables */
    struct name_list only, skip; /* globs */
    bool explains;               /* list each function that is not fully probed */
};

/* If nothing was chosen in the whole run, that is an error. */
MUST_USE struct error *collect_functions(const struct function_request *request,
                                         struct profile *profile);
