/* What sets off dprof's samples: a timer, or the overflow of a counter. */
#pragma once

#include "events/threads/thread_sampler.h"
#include "profile/profile.h"

/* The options as given; zeroes where they were not. */
struct trigger_settings {
    bool itimer, hwpc;
    uint64_t interval_ns;
    const char *counter;
    uint64_t overflow;
};

struct trigger {
    uint64_t interval_ns;
    const char *event_name; /* NULL for the timer */
    struct perf_event_kind event;
    uint64_t period;
};

/* Refuses contradictions and events that this machine lacks, and gives notice of any change. */
MUST_USE struct error *trigger_choose(const struct trigger_settings *settings, struct trigger *out);
/* The trigger must outlive `options`. */
void trigger_apply(const struct trigger *trigger, struct source_options *options,
                   struct profile *profile);
