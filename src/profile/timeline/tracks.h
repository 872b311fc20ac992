/* A profile's timeline by thread and by what was waited for. It only reads the profile, which may
 * lack a timeline. Index 0 of its threads and objects is blank, and means "none". */
#pragma once

#include "profile/profile.h"

enum track_state { TRACK_RUNNING, TRACK_RUNNABLE, TRACK_BLOCKED, TRACK_STATE_COUNT };

/* What one label set says. */
struct label_facts {
    int64_t pid;
    uint32_t thread;
    uint32_t awaited, held; /* objects */
    enum track_state state;
    /* Of a blocked thread: the kind of what it waits for, or else its system call; and the name. */
    const char *kind, *name;
};

/* Rising by start. */
struct event_list {
    const struct timed_event **items;
    size_t count, capacity;
};

struct thread_track {
    int64_t pid, tid;
    const char *name, *process;
    struct event_list events;
    uint64_t from_ns, to_ns; /* of its events */
};

struct object_track {
    struct event_list waits, holds;
};

struct tracks {
    const struct profile *profile;
    struct label_facts *facts; /* for each label set */
    VECTOR(struct thread_track) threads;
    VECTOR(struct object_track) objects;
    struct map processes; /* a pid -> its uses, in order */
};

void tracks_init(struct tracks *tracks, const struct profile *profile);
void tracks_deinit(struct tracks *tracks);

#define AUTO_TRACKS CLEANUP(tracks_deinit) struct tracks

static inline const struct label_facts *tracks_facts(const struct tracks *tracks,
                                                     const struct timed_event *event)
{
    return &tracks->facts[event->labels];
}

/* Whether it is time of a thread that the filters have chosen. */
static inline bool tracks_shows(const struct tracks *tracks, const struct timed_event *event)
{
    return !event->is_left_out && !tracks_facts(tracks, event)->held;
}

/* The process that had this id at that time; NULL if none ever had it. */
const struct timed_process *tracks_process(const struct tracks *tracks, int64_t pid,
                                           uint64_t time_ns);
/* How many of the events start at or before `time_ns`. */
size_t event_list_rank(const struct event_list *list, uint64_t time_ns);
/* How well the usual event is placed: half of the time that was not watched from start to end is in
 * events with a span up to this. */
uint64_t tracks_precision_ns(const struct tracks *tracks);
/* The time that one of the profile's samples stands for. */
double profile_sample_ns(const struct profile *profile, size_t sample);
