#include "profile/timeline/deadlocks.h"

#include "base/clock.h"
#include "profile/columns_and_labels.h"
#include "profile/keys.h"
#include "profile/wait_keys.h"

enum { LONGEST_CIRCLE = 1000 };

/* Far longer than it takes to sample who holds what. */
static const uint64_t SHORTEST_NS = 50 * NS_PER_MS;
static const uint64_t SHORTEST_WITH_INPUT_NS = NS_PER_SECOND;

static bool is_long_wait(const struct tracks *tracks, const struct timed_event *event)
{
    return event->is_unbroken && event->span_ns >= SHORTEST_NS &&
           tracks_facts(tracks, event)->awaited;
}

static const struct timed_event *wait_at(const struct event_list *waits, uint64_t time_ns)
{
    const size_t rank = event_list_rank(waits, time_ns);
    return rank && event_end_ns(waits->items[rank - 1]) > time_ns ? waits->items[rank - 1] : NULL;
}

/* A hold of what `wait` is for, from while `first` lasted, and near its middle. NULL if none is. */
static const struct timed_event *hold_during(const struct tracks *tracks,
                                             const struct timed_event *wait,
                                             const struct timed_event *first)
{
    const struct event_list *const holds =
        &tracks->objects.items[tracks_facts(tracks, wait)->awaited].holds;
    const size_t rank = event_list_rank(holds, event_middle_ns(first));
    if (rank && event_end_ns(holds->items[rank - 1]) > first->start_ns)
        return holds->items[rank - 1];
    return rank < holds->count ? holds->items[rank] : NULL;
}

static bool is_in_call(const struct tracks *tracks, const struct timed_event *wait,
                       const char *part)
{
    return strstr(profile_label_text(tracks->profile, wait->labels, LABEL_SYSCALL), part);
}

/* A deadlock ends only when a thread in it is killed. A thread that awaits input may only be idle:
 * its call may have a time-out, and anybody may write to a named pipe. So it must have a writer or
 * a lock in its circle, and nobody there may go on. */
static bool is_stuck(const struct tracks *tracks, struct deadlock *circle)
{
    size_t listeners = 0, going_on = 0;
    vector_for_each (wait, &circle->waits) {
        const struct label_facts *const facts = tracks_facts(tracks, *wait);
        if (is_in_call(tracks, *wait, "poll") ||
            (text_equal(facts->kind, WAIT_PIPE) && *facts->name == '/'))
            return false;
        listeners += is_in_call(tracks, *wait, "read") || is_in_call(tracks, *wait, "recv");
        going_on += tracks->threads.items[facts->thread].to_ns > circle->to_ns + SHORTEST_NS;
    }
    /* The threads of a repeated command live again in its next run. */
    circle->may_have_ended = going_on == circle->waits.count;
    if (!listeners)
        return !circle->may_have_ended || profile_runs(tracks->profile) > 1;
    return listeners < circle->waits.count && !going_on &&
           circle->to_ns >= circle->from_ns + SHORTEST_WITH_INPUT_NS;
}

/* Follows the holders from `first`. Of a circle's waits, only the one that began last finds it. */
static bool find_circle(const struct tracks *tracks, const struct event_list *long_waits,
                        const struct timed_event *first, struct deadlock *out)
{
    uint64_t seen_ns = first->start_ns + SHORTEST_NS; /* until when all must have waited */
    bool is_shown = false;
    out->waits.count = 0;
    out->from_ns = first->start_ns;
    out->to_ns = TIMELINE_NEVER;
    for (const struct timed_event *wait = first; out->waits.count < LONGEST_CIRCLE;) {
        vector_push(&out->waits, wait);
        out->to_ns = MIN(out->to_ns, event_end_ns(wait));
        is_shown |= !wait->is_left_out;
        const struct timed_event *const hold = hold_during(tracks, wait, first);
        if (!hold)
            return false;
        seen_ns = MAX(seen_ns, hold->start_ns);
        wait = wait_at(&long_waits[tracks_facts(tracks, hold)->thread], event_middle_ns(first));
        if (wait == first)
            return is_shown && out->to_ns >= seen_ns && is_stuck(tracks, out);
        /* The last test stops where the way leads into a circle that `first` is not in. */
        if (!wait || wait > first || wait == out->waits.items[out->waits.count / 2])
            return false;
    }
    return false;
}

void deadlocks_find(const struct tracks *tracks, struct deadlock_list *out)
{
    if (profile_property(tracks->profile, PROPERTY_ENDS_EARLY))
        return;
    AUTO_FREE struct event_list *long_waits =
        memory_zeroed(tracks->threads.count, sizeof *long_waits);
    for (size_t id = 1; id < tracks->threads.count; id++)
        vector_for_each (event, &tracks->threads.items[id].events)
            if (is_long_wait(tracks, *event))
                vector_push(&long_waits[id], *event);
    struct deadlock circle = {0};
    for (size_t id = 1; id < tracks->threads.count; id++) {
        vector_for_each (wait, &long_waits[id]) {
            if (find_circle(tracks, long_waits, *wait, &circle)) {
                vector_push(out, circle);
                circle = (struct deadlock){0};
            }
        }
    }
    vector_deinit(&circle.waits);
    for (size_t id = 1; id < tracks->threads.count; id++)
        vector_deinit(&long_waits[id]);
}

void deadlock_list_deinit(struct deadlock_list *list)
{
    vector_for_each (deadlock, list)
        vector_deinit(&deadlock->waits);
    vector_deinit(list);
}
