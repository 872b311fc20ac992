/* perfcnt's collector: probes at every call that goes through a dynamic binding. */
#pragma once

#include "probe/engine/engine.h"
#include "profile/profile.h"

struct binding_request {
    struct probe_options probes;
    const char *from, *to; /* colon-separated objects; "" for all */
};

/* A list of which nothing matched in the whole run is an error. */
MUST_USE struct error *collect_bindings(const struct binding_request *request,
                                        struct profile *profile);
