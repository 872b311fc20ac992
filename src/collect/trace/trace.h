/* dapptrace's collector: dappprof's, with probes that also tell of each call as it happens. */
#pragma once

#include "collect/calls/functions.h"
#include "profile/traced_event.h"

struct trace_request {
    struct function_request functions; /* it sets how they are probed */
    uint64_t shortest_ns;              /* 0 traces every call */
    bool has_timeline;
    struct traced_sink sink;
};

/* The sink has had all events when it returns. */
MUST_USE struct error *collect_trace(const struct trace_request *request, struct profile *profile);
