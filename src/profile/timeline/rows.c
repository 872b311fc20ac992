#include "profile/timeline/rows.h"

void timeline_rows_init(struct timeline_rows *rows, const struct profile *profile)
{
    const struct timeline *const timeline = &profile->timeline;
    *rows = (struct timeline_rows){
        .of_event = memory_zeroed(timeline->events.count, sizeof *rows->of_event)};
    CLEANUP(map_deinit) struct map positions = {0};
    vector_for_each (sample, &profile->samples) {
        vector_push(&rows->list, *sample);
        if (timeline->events.count)
            map_insert(&positions, map_pair(sample->stack, sample->labels))->value =
                rows->list.count;
    }
    for (size_t i = 0; i < timeline->events.count; i++) {
        const struct timed_event *const event = &timeline->events.items[i];
        struct map_entry *const entry =
            map_insert(&positions, map_pair(event->stack, event->labels));
        if (!entry->value) {
            vector_push(&rows->list, {event->stack, event->labels});
            entry->value = rows->list.count;
        }
        rows->of_event[i] = (uint32_t)entry->value - 1;
    }
}

void timeline_rows_deinit(struct timeline_rows *rows)
{
    vector_deinit(&rows->list);
    free(TAKE(rows->of_event));
}
