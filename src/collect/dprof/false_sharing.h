/* Looks for cache lines in which threads use different bytes at the same time.
 *
 * "At the same time" is an interleaving: between two samples of one thread at a line, no more than
 * a window apart, another thread was seen at other bytes of it, and one of the two wrote. Threads
 * that take turns in longer phases never give one. A line is a suspect if it has several, and if
 * over the whole run a fair part of two such threads' samples is on bytes that they do not really
 * share; that rules out a lock and its data, which are only sampled at different bytes by chance.
 *
 * Only a bounded number of lines is watched. Those that show nothing make room for new ones. */
#pragma once

#include "collect/dprof/data_tally.h"

/* All zeroes but the window is an empty watch. */
struct sharing_watch {
    uint64_t window_ns;
    struct map lines; /* -> struct watched_line */
};

/* Samples come in order of time. */
void sharing_watch_add(struct sharing_watch *watch, const struct data_sample *sample,
                       uint64_t time_ns);

/* Whether threads have been seen to interleave at the sample's line. */
bool sharing_watch_is_contended(const struct sharing_watch *watch,
                                const struct data_sample *sample);

typedef void shared_use_handler(void *context, const struct data_sample *use,
                                int64_t interleavings);
/* Hands over every use of every suspect, with its samples in `count`, and frees the watch. */
void sharing_watch_finish(struct sharing_watch *watch, shared_use_handler *handler, void *context);
