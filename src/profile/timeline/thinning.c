#include "profile/timeline/thinning.h"

#include "base/hash.h"

static struct lane *lane_of(struct thinning *thinning, const struct timed_event *event)
{
    const size_t lane = thinning->lane_of_labels.items[event->labels];
    vector_resize(&thinning->lanes, MAX(thinning->lanes.count, lane + 1));
    return &thinning->lanes.items[lane];
}

static bool is_small(const struct timeline *timeline, const struct timed_event *event)
{
    return 2 * (double)event->amount_ns < (double)timeline->resolution_ns;
}

/* The one that is drawn stays where it was, so that no range gains or loses by it. */
static void gather(struct thinning *thinning, struct timed_event *into,
                   const struct timed_event *event)
{
    const double amount_ns = (double)into->amount_ns + (double)event->amount_ns;
    const double draw = (double)hash_combine(hash_word(++thinning->draws), 0) / (double)UINT64_MAX;
    if (draw * amount_ns < (double)event->amount_ns)
        *into = *event;
    into->amount_ns = (float)amount_ns;
    into->is_unbroken = false;
}

/* Once it is whole, its span is widened to hold what it stands for. */
static void widen(struct timed_event *event)
{
    const uint64_t middle_ns = event_middle_ns(event);
    const uint64_t span_ns = MAX(event->span_ns, MIN((uint64_t)event->amount_ns, middle_ns));
    event->start_ns = middle_ns - span_ns / 2;
    event->span_ns = MIN(span_ns, TIMELINE_LATEST_NS - event->start_ns);
}

/* `*count` is that of the events in use. There is room for one more. */
static void place(struct thinning *thinning, struct timed_event event, size_t *count)
{
    struct timeline *const timeline = thinning->timeline;
    struct lane *const lane = lane_of(thinning, &event);
    if (is_small(timeline, &event) && lane->gathering) {
        struct timed_event *const gathered = &timeline->events.items[lane->gathering - 1];
        gather(thinning, gathered, &event);
        lane->latest = 0;
        if (!is_small(timeline, gathered)) {
            widen(gathered);
            lane->gathering = 0;
        }
        return;
    }
    timeline->events.items[(*count)++] = event;
    lane->latest = (uint32_t)*count;
    if (is_small(timeline, &event))
        lane->gathering = lane->latest;
}

static bool extend_latest(struct thinning *thinning, const struct timed_event *event)
{
    struct lane *const lane = lane_of(thinning, event);
    struct timed_event *const latest =
        lane->latest ? &thinning->timeline->events.items[lane->latest - 1] : NULL;
    if (!latest || latest->stack != event->stack || latest->labels != event->labels ||
        event->start_ns < latest->start_ns || event->start_ns > event_end_ns(latest))
        return false;
    latest->is_unbroken |= event->span_ns >= latest->span_ns;
    latest->span_ns = MAX(latest->span_ns, event_end_ns(event) - latest->start_ns);
    latest->amount_ns += event->amount_ns;
    if (lane->gathering == lane->latest && !is_small(thinning->timeline, latest))
        lane->gathering = 0;
    return true;
}

static size_t budget_of(const struct thinning *thinning)
{
    return TIMELINE_MOST_EVENTS + 2 * thinning->lanes.count;
}

static void halve_resolution(struct thinning *thinning)
{
    struct timeline *const timeline = thinning->timeline;
    timeline->resolution_ns *= 2;
    vector_for_each (lane, &thinning->lanes)
        *lane = (struct lane){0};
    size_t kept = 0;
    vector_for_each (event, &timeline->events)
        place(thinning, *event, &kept);
    timeline->events.count = kept;
}

void thinning_enforce(struct thinning *thinning)
{
    struct timeline *const timeline = thinning->timeline;
    while (timeline->events.count >= budget_of(thinning) &&
           timeline->resolution_ns <= TIMELINE_LATEST_NS / 2)
        halve_resolution(thinning);
}

void thinning_add(struct thinning *thinning, struct timed_event event, bool is_sequel)
{
    struct timeline *const timeline = thinning->timeline;
    if (is_sequel && extend_latest(thinning, &event))
        return;
    vector_reserve(&timeline->events, timeline->events.count + 1);
    place(thinning, event, &timeline->events.count);
    thinning_enforce(thinning);
}

void thinning_deinit(struct thinning *thinning)
{
    vector_deinit(&thinning->lane_of_labels);
    vector_deinit(&thinning->lanes);
}
