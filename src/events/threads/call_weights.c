#include "events/threads/call_weights.h"

enum { LONG_CALL_INTERVALS = 16, UNSAMPLED_PART = 4 };

void call_weights_match(struct sighting *sightings, size_t count, uint64_t interval_ns)
{
    CLEANUP(map_deinit) struct map timed = {0}, stopped = {0};
    for (const struct sighting *seen = sightings; seen < sightings + count; seen++)
        map_insert(seen->is_fallback ? &timed : &stopped, seen->call_address)->value +=
            seen->weight_ns;
    for (struct sighting *seen = sightings; timed.count && seen < sightings + count; seen++) {
        const uint64_t timed_ns = map_insert(&timed, seen->call_address)->value;
        const uint64_t stopped_ns = map_insert(&stopped, seen->call_address)->value;
        if (seen->is_fallback)
            seen->is_fallback = stopped_ns || timed_ns < LONG_CALL_INTERVALS * interval_ns;
        else if (stopped_ns)
            seen->weight_ns = (uint64_t)((double)seen->weight_ns / (double)stopped_ns *
                                         (double)(timed_ns ?: interval_ns / UNSAMPLED_PART));
    }
}
