#include "profile/timeline/slices.h"

enum { ROUGH_RESOLUTIONS = 128, BRIDGED_RESOLUTIONS = 8 };

static int compare_middles(const void *left, const void *right)
{
    const struct timed_event *const a = ((const struct slice *)left)->event;
    const struct timed_event *const b = ((const struct slice *)right)->event;
    return COMPARE(event_middle_ns(a), event_middle_ns(b)) ?: COMPARE(a, b);
}

/* Time that was only estimated is known to lie somewhere in a long span, and has no place. */
static bool has_place(const struct timeline *timeline, const struct timed_event *event)
{
    return event_density(event) >= 0.2 ||
           event->span_ns / ROUGH_RESOLUTIONS <= timeline->resolution_ns;
}

/* The next event must keep half of its time, and a known wait all of it. */
static uint64_t latest_start_ns(const struct timed_event *event)
{
    return event->is_unbroken
               ? event->start_ns
               : event_end_ns(event) - MIN((uint64_t)event->amount_ns, event->span_ns) / 2;
}

static uint64_t choose_end(const struct slice *slice, const struct timed_event *next)
{
    const uint64_t span_end_ns = event_end_ns(slice->event);
    const uint64_t end_ns =
        slice->event->is_unbroken
            ? span_end_ns
            : MIN(slice->from_ns + (uint64_t)slice->event->amount_ns, span_end_ns);
    return next ? MIN(MAX(end_ns, MIN(next->start_ns, span_end_ns)), latest_start_ns(next))
                : end_ns;
}

/* A gap that sampling alone can explain is shared, unless a watched wait says where it ends. */
static void close_gap(const struct timeline *timeline, struct slice *before, struct slice *after)
{
    const uint64_t longest_ns =
        MIN(timeline->resolution_ns, TIMELINE_LATEST_NS / BRIDGED_RESOLUTIONS) *
        BRIDGED_RESOLUTIONS;
    if (after->from_ns - before->to_ns > longest_ns ||
        event_is_rough(before->event, timeline->resolution_ns) ||
        event_is_rough(after->event, timeline->resolution_ns))
        return;
    const bool before_is_sure = before->event->is_unbroken && before->event->span_ns > longest_ns;
    const bool after_is_sure = after->event->is_unbroken && after->event->span_ns > longest_ns;
    if (before_is_sure == after_is_sure)
        before->to_ns += (after->from_ns - before->to_ns) / 2;
    else if (after_is_sure)
        before->to_ns = after->from_ns;
    after->from_ns = before->to_ns;
}

void slices_of_thread(const struct tracks *tracks, const struct thread_track *thread,
                      struct slice_list *out)
{
    const struct timeline *const timeline = &tracks->profile->timeline;
    out->count = 0;
    vector_for_each (event, &thread->events)
        if (!(*event)->is_left_out && has_place(timeline, *event))
            vector_push(out, {.event = *event});
    vector_sort(out, compare_middles);
    size_t kept = 0;
    uint64_t reached_ns = 0;
    for (size_t i = 0; i < out->count; i++) {
        struct slice slice = out->items[i];
        slice.from_ns = MAX(reached_ns, slice.event->start_ns);
        slice.to_ns = choose_end(&slice, i + 1 < out->count ? out->items[i + 1].event : NULL);
        if (slice.to_ns <= slice.from_ns)
            continue;
        if (kept)
            close_gap(timeline, &out->items[kept - 1], &slice);
        reached_ns = slice.to_ns;
        out->items[kept++] = slice;
    }
    out->count = kept;
}
