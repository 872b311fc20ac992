#include "probe/counters/call_latency.h"

bool call_latency_would_keep(const struct call_latency *latency, uint64_t length, uint32_t limit)
{
    return latency->slowest.count < limit ||
           (limit && length > vector_last(&latency->slowest).length);
}

void call_latency_keep(struct call_latency *latency, struct long_call call, uint32_t limit)
{
    if (latency->slowest.count < limit)
        vector_resize(&latency->slowest, latency->slowest.count + 1);
    struct long_call *place = &vector_last(&latency->slowest);
    vector_deinit(&place->callers);
    for (; place > latency->slowest.items && place[-1].length < call.length; place--)
        place[0] = place[-1];
    *place = call;
}

void call_latency_spoil(struct call_latency *latency)
{
    vector_deinit(&latency->buckets);
    latency->count = latency->sum = latency->left = 0;
    latency->is_partial = true;
}

void call_latency_deinit(struct call_latency *latency)
{
    vector_for_each (call, &latency->slowest)
        vector_deinit(&call->callers);
    vector_deinit(&latency->slowest);
    vector_deinit(&latency->buckets);
}
