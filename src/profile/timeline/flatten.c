#include "profile/timeline/flatten.h"

#include "base/clock.h"
#include "profile/timeline/tracks.h"

/* Gives `call` the time from `*reached_ns` on. */
static void advance(struct timeline *out, const struct timed_event *call, uint64_t *reached_ns,
                    uint64_t to_ns)
{
    to_ns -= to_ns % NS_PER_US;
    if (to_ns <= *reached_ns)
        return;
    if (call) {
        struct timed_event stretch = *call;
        stretch.start_ns = *reached_ns;
        stretch.span_ns = to_ns - *reached_ns;
        stretch.amount_ns = (float)stretch.span_ns;
        vector_push(&out->events, stretch);
    }
    *reached_ns = to_ns;
}

static void flatten_thread(const struct thread_track *thread, struct timeline *out)
{
    AUTO_FREE struct event_list open = {0};
    uint64_t reached_ns = 0;
    for (size_t i = 0; i <= thread->events.count; i++) {
        const struct timed_event *const next =
            i < thread->events.count ? thread->events.items[i] : NULL;
        for (; open.count && (!next || event_end_ns(vector_last(&open)) <= next->start_ns);
             open.count--)
            advance(out, vector_last(&open), &reached_ns, event_end_ns(vector_last(&open)));
        if (next) {
            advance(out, open.count ? vector_last(&open) : NULL, &reached_ns, next->start_ns);
            vector_push(&open, next);
        }
    }
}

void timeline_flatten(const struct profile *profile, struct timeline *out)
{
    AUTO_TRACKS tracks;
    tracks_init(&tracks, profile);
    *out = (struct timeline){.resolution_ns = 1, .is_of_calls = true};
    vector_for_each (thread, &tracks.threads)
        flatten_thread(thread, out);
    timeline_settle(out);
}
