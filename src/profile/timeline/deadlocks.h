/* Finds threads that wait for each other in a circle. */
#pragma once

#include "profile/timeline/tracks.h"

struct deadlock {
    /* Each waits for the thread of the next, and the last for that of the first. */
    struct event_list waits;
    uint64_t from_ns, to_ns; /* while all of them waited */
    bool may_have_ended;     /* its threads are seen later, in the same run or in another */
};

struct deadlock_list {
    struct deadlock *items;
    size_t count, capacity;
};

/* Of the circles in which the filters have chosen a thread. */
void deadlocks_find(const struct tracks *tracks, struct deadlock_list *out);
void deadlock_list_deinit(struct deadlock_list *list);
