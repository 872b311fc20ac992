#include "cli/dprof_trigger.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "base/number.h"
#include "profile/memory_keys.h"

#include <errno.h>
#include <inttypes.h>

enum {
    USUAL_INTERVAL_NS = NS_PER_MS,
    ITIMER_INTERVAL_NS = 100 * NS_PER_MS,
    USUAL_OVERFLOW = 10000,
    USUAL_MOST_SAMPLES_PER_SECOND = 100000,
};

/* The events of the MIPS R10000 that have a counterpart here. */
static const char *const R10000_EVENTS[] = {
    [0] = "cycles",
    [2] = "L1-dcache-loads",
    [3] = "L1-dcache-stores",
    [6] = "branches",
    [9] = "L1-icache-load-misses",
    [15] = "instructions",
    [16] = "cycles",
    [17] = "instructions",
    [18] = "L1-dcache-loads",
    [19] = "L1-dcache-stores",
    [23] = "dTLB-load-misses",
    [24] = "branch-misses",
    [25] = "L1-dcache-load-misses",
    [26] = "cache-misses",
};

static struct error *find_event(const char *counter, struct trigger *out)
{
    uint64_t number = 0;
    const bool is_number = number_parse(counter, &number);
    out->event_name = !is_number                         ? counter
                      : number < COUNT_OF(R10000_EVENTS) ? R10000_EVENTS[number]
                                                         : NULL;
    if (out->event_name && perf_event_by_name(out->event_name, &out->event))
        return NULL;
    return error_remedy(error_usage(is_number
                                        ? "-cntr %s: that R10000 counter has no counterpart here"
                                        : "-cntr: unknown event '%s'",
                                    counter),
                        "Give a perf event such as cycles, cache-misses or page-faults, or one of "
                        "0, 2, 3, 6, 9, 15 to 19 and 23 to 26.");
}

static bool is_hardware(const struct perf_event_kind *event, uint64_t config)
{
    return event->type == PERF_TYPE_HARDWARE && event->config == config;
}

/* 0, or why this event cannot be sampled. */
static int try_event(const struct trigger *trigger)
{
    struct perf_event_attr attributes = {
        .type = trigger->event.type,
        .size = sizeof attributes,
        .config = trigger->event.config,
        .sample_period = trigger->period,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    AUTO_CLOSE int fd = perf_event_open(&attributes, 0, -1, 0);
    return fd < 0 ? errno : 0;
}

/* How many of the events a fast core can have in a second; 0 for those that are never throttled. */
static uint64_t highest_rate(const struct trigger *trigger)
{
    static const uint64_t BILLION = 1000000000;
    if (trigger->event.type == PERF_TYPE_SOFTWARE)
        return trigger->event.config <= PERF_COUNT_SW_TASK_CLOCK ? BILLION : 0;
    if (strcasestr(trigger->event_name, "miss"))
        return BILLION / 2;
    return is_hardware(&trigger->event, PERF_COUNT_HW_INSTRUCTIONS) ? 20 * BILLION : 5 * BILLION;
}

/* The kernel checks its limit at each tick, so half of it is kept in hand. */
static void avoid_throttling(struct trigger *trigger)
{
    const long limit =
        proc_setting("/proc/sys/kernel/perf_event_max_sample_rate", USUAL_MOST_SAMPLES_PER_SECOND);
    const uint64_t least = 2 * highest_rate(trigger) / (uint64_t)MAX(1, limit);
    if (trigger->period >= least)
        return;
    notice("-ovfl raised from %" PRIu64 " to %" PRIu64
           ": the kernel would throttle %s above %ld samples a second",
           trigger->period, least, trigger->event_name, limit);
    trigger->period = least;
}

static struct error *choose_counter(const struct trigger_settings *settings, struct trigger *out)
{
    TRY(find_event(settings->counter ?: "cycles", out));
    out->period = settings->overflow ?: USUAL_OVERFLOW;
    const int refusal = perf_access()->errnum;
    const int errnum = refusal ?: try_event(out);
    if (!errnum) {
        avoid_throttling(out);
        return NULL;
    }
    if (is_hardware(&out->event, PERF_COUNT_HW_CPU_CYCLES)) {
        notice("%s; sampling every 1 ms of CPU time in place of cycles",
               refusal ? "perf events are not allowed here"
                       : "this machine has no hardware counters");
        out->event_name = NULL;
        return NULL;
    }
    if (refusal)
        return error_wrap(perf_explain_refusal(refusal), "cannot count %s", out->event_name);
    return error_remedy(
        error_new("cannot count %s: this machine has no hardware counter for it", out->event_name),
        "Leave out -cntr to sample by time, or use a software event such as page-faults.");
}

struct error *trigger_choose(const struct trigger_settings *settings, struct trigger *out)
{
    const char *const timer = settings->interval_ns ? "-ms" : settings->itimer ? "-itimer" : NULL;
    const char *const counter = settings->counter    ? "-cntr"
                                : settings->overflow ? "-ovfl"
                                : settings->hwpc     ? "-hwpc"
                                                     : NULL;
    if (timer && counter)
        return error_usage(
            "%s and %s cannot be combined: samples come from the timer or from a counter", timer,
            counter);
    *out = (struct trigger){settings->interval_ns
                                ?: timer ? ITIMER_INTERVAL_NS
                                         : USUAL_INTERVAL_NS};
    return counter ? choose_counter(settings, out) : NULL;
}

void trigger_apply(const struct trigger *trigger, struct source_options *options,
                   struct profile *profile)
{
    options->interval_ns = trigger->interval_ns;
    if (!trigger->event_name) {
        profile->period_type = (struct profile_value_type){profile_string(profile, VALUE_CPU),
                                                           profile_string(profile, "nanoseconds")};
        profile->period = (int64_t)trigger->interval_ns;
        profile_set_property(profile, PROPERTY_TRIGGER, "every %g ms of a thread's CPU time",
                             (double)trigger->interval_ns / (double)NS_PER_MS);
        return;
    }
    AUTO_FREE char *warning = perf_warn_of_cpus_without_event(&trigger->event, trigger->event_name);
    if (warning)
        profile_warn(profile, "%s", warning);
    options->event = &trigger->event;
    options->event_period = trigger->period;
    profile->period_type = (struct profile_value_type){profile_string(profile, "events"),
                                                       profile_string(profile, "count")};
    profile->period = (int64_t)trigger->period;
    profile_set_property(profile, PROPERTY_TRIGGER, "every %" PRIu64 " %s", trigger->period,
                         trigger->event_name);
}
