/* One thread's events laid end to end, as a flame chart needs them. Each slice lies at its
 * event's span, and is as long as its amount where the neighbours leave room. */
#pragma once

#include "profile/timeline/tracks.h"

struct slice {
    uint64_t from_ns, to_ns;
    const struct timed_event *event;
};

struct slice_list {
    struct slice *items;
    size_t count, capacity;
};

/* Of the events that the filters have chosen. The slices rise, and do not overlap. */
void slices_of_thread(const struct tracks *tracks, const struct thread_track *thread,
                      struct slice_list *out);
