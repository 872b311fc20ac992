/* Keeps a timeline within a fixed number of events.
 *
 * Events are sorted into *lanes*, such as one thread's time in one state. Within a lane, those that
 * are small for the resolution are gathered, and one of them, drawn by their amounts, stands for
 * all. So each lane keeps its total, and each stack and moment its expected share. When the
 * timeline is full its resolution is halved, and the same is done to what it has. */
#pragma once

#include "profile/timeline/timeline.h"

enum { TIMELINE_MOST_EVENTS = 100000 }; /* and two more for each lane */

/* One more than an index into the events, or 0. */
struct lane {
    uint32_t gathering, latest;
};

/* All zeroes but the timeline, which has its resolution, is a new one. */
struct thinning {
    struct timeline *timeline;
    VECTOR(uint32_t) lane_of_labels; /* the caller fills it in for every event's labels */
    VECTOR(struct lane) lanes;
    uint64_t draws;
};

/* `is_sequel` says that the event goes on with the lane's latest, if that is of the same stack. */
void thinning_add(struct thinning *thinning, struct timed_event event, bool is_sequel);
/* For a timeline that has grown in another way. Its events may lose their order. */
void thinning_enforce(struct thinning *thinning);
void thinning_deinit(struct thinning *thinning);
