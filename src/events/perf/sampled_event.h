/* An event to sample, as a user names it: NAME[:PERIOD]. */
#pragma once

#include "events/perf/event.h"

struct sampled_event {
    char name[48]; /* in lower case, with '_' for '-' */
    struct perf_event_kind kind;
    uint64_t period; /* the mean number of events in a sample; ns for a clock */
    bool varies;     /* it measures time, and its period was left to profkit */
};

/* Takes perf's names, "imiss" and "dmiss". */
MUST_USE struct error *sampled_event_parse(const char *text, struct sampled_event *out);
/* Cycles if this user can count them here, else the CPU clock: about 1,000 samples a second. */
struct sampled_event sampled_event_default(void);
bool sampled_event_is_clock(const struct sampled_event *event);
/* Whether it may have to share a hardware counter. */
bool sampled_event_needs_counter(const struct sampled_event *event);

/* In percent. A period that will soon change again may stray further, so that few of the changes
 * fall in step with any one rhythm. */
enum period_spread { SPREAD_OF_FIRST_PERIOD = 5, SPREAD_OF_LATER_PERIOD = 20 };

/* A period near the event's own, at random, so that sampling is not in step with periodic work. */
uint64_t sampled_event_random_period(const struct sampled_event *event, enum period_spread spread);
