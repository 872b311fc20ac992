/* An event to sample, as a user names it: NAME[:PERIOD]. */
#pragma once

#include "events/perf_event.h"

struct sampled_event {
    char name[48]; /* in lower case, with '_' for '-' */
    struct perf_event_kind kind;
    uint64_t period; /* the mean number of events in a sample; ns for a clock */
    bool has_given_period;
};

/* Takes perf's names, "imiss" and "dmiss". */
MUST_USE struct error *sampled_event_parse(const char *text, struct sampled_event *out);
/* Cycles if this user can count them here, else the CPU clock: about 1,000 samples a second. */
struct sampled_event sampled_event_default(void);
bool sampled_event_is_clock(const struct sampled_event *event);
/* Whether it may have to share a hardware counter. */
bool sampled_event_needs_counter(const struct sampled_event *event);
/* Whether it measures time, in ns or cycles, with many samples a second. */
bool sampled_event_is_frequent_time(const struct sampled_event *event);
/* For a period that cannot vary during a run: moves a default one by a few percent at random, so
 * that it is not in step with periodic work. */
void sampled_event_detune(struct sampled_event *event);
