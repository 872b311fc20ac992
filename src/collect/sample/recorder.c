#include "collect/sample/recorder.h"

#include "base/clock.h"
#include "base/hash.h"
#include "profile/keys.h"
#include "profile/wait_keys.h"

void recorder_init(struct recorder *recorder, struct profile *profile)
{
    *recorder = (struct recorder){profile, {&profile->timeline}};
    profile->timeline.resolution_ns = (uint64_t)profile->period;
}

void recorder_deinit(struct recorder *recorder)
{
    thinning_deinit(&recorder->thinning);
    vector_deinit(&recorder->labels);
    map_deinit(&recorder->lanes);
    map_deinit(&recorder->holders);
}

void recorder_begin_run(struct recorder *recorder, uint64_t start_ns)
{
    recorder->start_ns = start_ns;
    recorder->offset_ns = (uint64_t)recorder->profile->duration_ns;
}

uint64_t recorder_time(const struct recorder *recorder, uint64_t clock_ns)
{
    return recorder->offset_ns +
           MIN(time_between(recorder->start_ns, clock_ns), TIMELINE_LATEST_NS / 2);
}

uint32_t recorder_add_context(struct recorder *recorder, uint32_t place, enum thread_state state,
                              uint64_t held)
{
    struct map_entry *const lane =
        map_insert(&recorder->lanes, held ? 2 * held + 1 : 2 * map_pair(state, place));
    lane->value = lane->value ?: recorder->lanes.count;
    vector_push(&recorder->thinning.lane_of_labels, (uint32_t)lane->value - 1);
    vector_push(&recorder->labels, 0);
    return (uint32_t)recorder->labels.count - 1;
}

void recorder_add(struct recorder *recorder, uint32_t context, uint32_t stack, struct extent extent,
                  uint64_t amount_ns)
{
    const uint64_t from_ns = recorder_time(recorder, MIN(extent.from_ns, extent.to_ns));
    const uint64_t span_ns = MAX(recorder_time(recorder, extent.to_ns) - from_ns, 1);
    thinning_add(&recorder->thinning,
                 (struct timed_event){from_ns, span_ns, stack, context, (float)amount_ns,
                                      extent.is_unbroken},
                 extent.is_sequel);
}

void recorder_add_hold(struct recorder *recorder, uint64_t object, struct holder holder,
                       uint32_t stack, struct extent extent, uint64_t amount_ns)
{
    const struct identity identity = holder.identity;
    const uint64_t key =
        hash_combine(hash_word(object), map_pair((uint32_t)identity.pid, (uint32_t)identity.tid));
    struct map_entry *const known = map_insert(&recorder->holders, key >> 1);
    if (!known->value) {
        const struct profile_label labels[] = {{LABEL_HOLDS, NULL, (int64_t)object},
                                               {LABEL_PID, NULL, identity.pid},
                                               {LABEL_PROCESS, holder.process ?: ""},
                                               {LABEL_TID, NULL, identity.tid}};
        known->value = 1 + recorder_add_context(recorder, 0, 0, object);
        vector_last(&recorder->labels) = profile_intern_labels(recorder->profile, labels,
                                                               identity.tid   ? 4
                                                               : identity.pid ? 3
                                                                              : 1);
    }
    recorder_add(recorder, (uint32_t)known->value - 1, stack, extent, amount_ns);
}

void recorder_finish(struct recorder *recorder)
{
    struct timeline *const timeline = &recorder->profile->timeline;
    const uint64_t end_ns = (uint64_t)MAX(recorder->profile->duration_ns, 1);
    vector_for_each (event, &timeline->events) {
        event->labels = recorder->labels.items[event->labels];
        /* A hold may be open-ended. A thread's own time only seems to be late, and is all kept. */
        const uint64_t span_ns = event->span_ns;
        event->start_ns = MIN(event->start_ns, end_ns - 1);
        event->span_ns = MIN(span_ns, end_ns - event->start_ns);
        if (!event->stack)
            event->amount_ns *= (float)((double)event->span_ns / (double)span_ns);
    }
    timeline_settle(timeline);
}
