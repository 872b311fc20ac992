#include "profile/timeline/timeline.h"

#include "base/clock.h"

static int compare_events(const void *left, const void *right)
{
    const struct timed_event *const a = left, *const b = right;
    return COMPARE(a->start_ns, b->start_ns);
}

/* A caller comes before its callees. */
static int compare_calls(const void *left, const void *right)
{
    const struct timed_event *const a = left, *const b = right;
    return compare_events(a, b) ?: COMPARE(b->span_ns, a->span_ns) ?: COMPARE(a->stack, b->stack);
}

static uint64_t in_whole_us(uint64_t ns)
{
    return (ns + NS_PER_US / 2) / NS_PER_US * NS_PER_US;
}

void timeline_settle(struct timeline *timeline)
{
    if (timeline->is_of_calls) {
        vector_sort(&timeline->events, compare_calls);
        return;
    }
    vector_for_each (event, &timeline->events) {
        event->start_ns = in_whole_us(event->start_ns);
        event->span_ns = MAX(in_whole_us(event->span_ns), NS_PER_US);
        event->amount_ns = (float)in_whole_us((uint64_t)event->amount_ns);
    }
    vector_sort(&timeline->events, compare_events);
    vector_for_each (process, &timeline->processes) {
        process->start_ns -= process->start_ns % (int64_t)NS_PER_US;
        if (process->end_ns != TIMELINE_NEVER)
            process->end_ns = in_whole_us(process->end_ns);
    }
}

void timeline_clip(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns)
{
    size_t kept = 0;
    vector_for_each (event, &timeline->events) {
        struct timed_event part = *event;
        part.start_ns = MAX(event->start_ns, from_ns);
        part.span_ns = time_between(part.start_ns, MIN(event_end_ns(event), to_ns));
        part.amount_ns = (float)(event_density(event) * (double)part.span_ns);
        if (part.span_ns)
            timeline->events.items[kept++] = part;
    }
    timeline->events.count = kept;
}

void timeline_clip_processes(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns)
{
    size_t kept = 0;
    vector_for_each (process, &timeline->processes)
        if (process->end_ns > from_ns && (uint64_t)MAX(process->start_ns, 0) < to_ns)
            timeline->processes.items[kept++] = *process;
    timeline->processes.count = kept;
}

void timeline_delay(struct timeline *timeline, uint64_t delay_ns)
{
    delay_ns = in_whole_us(MIN(delay_ns, TIMELINE_LATEST_NS));
    vector_for_each (event, &timeline->events)
        event->start_ns = MIN(event->start_ns + delay_ns, TIMELINE_LATEST_NS - event->span_ns);
    vector_for_each (process, &timeline->processes) {
        if (process->start_ns >= 0)
            process->start_ns =
                (int64_t)MIN((uint64_t)process->start_ns + delay_ns, TIMELINE_LATEST_NS);
        if (process->end_ns != TIMELINE_NEVER)
            process->end_ns = MIN(process->end_ns + delay_ns, TIMELINE_LATEST_NS);
    }
}

void timeline_deinit(struct timeline *timeline)
{
    vector_deinit(&timeline->events);
    vector_deinit(&timeline->processes);
    timeline->resolution_ns = 0;
    timeline->is_of_calls = false;
}
