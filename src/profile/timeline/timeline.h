/* When each stack was seen, and the processes that there were. Times count from the run's start.
 *
 * An event says that a thread spent `amount_ns` in one stack, somewhere within a span. Sampling
 * places most events only roughly, so the spans of neighbours may overlap or leave a gap.
 *
 * An event with LABEL_HOLDS is a *hold*, and no thread's time: it says who was in the way of those
 * that wait for that object. With a stack, it is what the holder was doing, and its amount is the
 * waiting that it caused. Without one, it says only that the thread had the object for that much
 * of the span, and the thread's own events tell the rest.
 *
 * The timeline of a trace *is of calls* instead. Each event is one whole call, exact to the ns, and
 * those of its callees lie within it. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

#define TIMELINE_NEVER UINT64_MAX
/* About 73 years. No time is later, so sums of two cannot overflow. */
#define TIMELINE_LATEST_NS (UINT64_C(1) << 61)

enum { STATUS_UNKNOWN = -1 };

struct timed_event {
    uint64_t start_ns, span_ns; /* the span is above 0 */
    uint32_t stack, labels;
    float amount_ns;
    bool is_unbroken; /* one wait, which is known to have lasted for most of the span */
    bool is_left_out; /* by a filter; it counts only as what a holder did */
};

/* The strings are interned in the profile. */
struct timed_process {
    int64_t pid, parent;
    int64_t start_ns; /* negative if it is older than the run */
    uint64_t end_ns;  /* or TIMELINE_NEVER */
    int status;       /* as `wait` gives it, or STATUS_UNKNOWN */
    const char *name;
    const char *command; /* its arguments, joined by spaces; "" if unknown */
    const char *title;   /* what it last put in their place, or "" */
};

/* All zeroes is none. */
struct timeline {
    uint64_t resolution_ns;                 /* an event stands for about this much, or more */
    VECTOR(struct timed_event) events;      /* rising by start */
    VECTOR(struct timed_process) processes; /* in the order in which they were found */
    bool is_of_calls;
};

static inline uint64_t event_end_ns(const struct timed_event *event)
{
    return event->start_ns + event->span_ns;
}

static inline uint64_t event_middle_ns(const struct timed_event *event)
{
    return event->start_ns + event->span_ns / 2;
}

static inline double event_density(const struct timed_event *event)
{
    return (double)event->amount_ns / (double)event->span_ns;
}

/* Whether it is placed far worse than the resolution allows, as on a very busy target. */
static inline bool event_is_rough(const struct timed_event *event, uint64_t resolution_ns)
{
    return !event->is_unbroken && event->span_ns / 16 > resolution_ns;
}

/* Puts the events in order, and rounds all times to what a file keeps. */
void timeline_settle(struct timeline *timeline);
/* These keep the parts of the events that lie in the range, and the processes that lived in it. */
void timeline_clip(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns);
void timeline_clip_processes(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns);
/* Makes everything later, for a run that follows another. */
void timeline_delay(struct timeline *timeline, uint64_t delay_ns);
void timeline_deinit(struct timeline *timeline);
