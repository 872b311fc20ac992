#include "events/perf/sampled_event.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

/* The kernel's timer runs no faster. */
#define SHORTEST_CLOCK_PERIOD (10 * NS_PER_US)
#define LONGEST_PERIOD (UINT64_C(1) << 40)

bool sampled_event_is_clock(const struct sampled_event *event)
{
    return event->kind.type == PERF_TYPE_SOFTWARE &&
           (event->kind.config == PERF_COUNT_SW_CPU_CLOCK ||
            event->kind.config == PERF_COUNT_SW_TASK_CLOCK);
}

bool sampled_event_needs_counter(const struct sampled_event *event)
{
    return event->kind.type != PERF_TYPE_SOFTWARE;
}

static uint64_t cycles_in_a_millisecond(void)
{
    AUTO_FREE char *text = NULL;
    error_destroy(file_read("/proc/cpuinfo", 1 << 24, &text, NULL));
    const char *const line = text ? strstr(text, "cpu MHz") : NULL;
    const char *const colon = line ? strchr(line, ':') : NULL;
    const double megahertz = colon ? strtod(colon + 1, NULL) : 0;
    /* An idle core reports a low speed, which would raise the rate once it is busy. */
    return (uint64_t)MAX(megahertz, 2500.0) * 1000;
}

static uint64_t default_period(const struct sampled_event *event)
{
    if (sampled_event_is_clock(event))
        return NS_PER_MS;
    if (!sampled_event_needs_counter(event))
        return 16;
    const uint64_t config = event->kind.config;
    const bool is_miss =
        event->kind.type == PERF_TYPE_HW_CACHE
            ? config >> 16 == PERF_COUNT_HW_CACHE_RESULT_MISS
            : event->kind.type == PERF_TYPE_HARDWARE &&
                  (config == PERF_COUNT_HW_CACHE_MISSES || config == PERF_COUNT_HW_BRANCH_MISSES);
    return is_miss ? 65536 : cycles_in_a_millisecond();
}

static bool find_kind(const char *name, struct perf_event_kind *out)
{
    if (text_equal(name, "imiss"))
        name = "L1-icache-load-misses";
    else if (text_equal(name, "dmiss"))
        name = "L1-dcache-load-misses";
    return perf_event_by_name(name, out);
}

struct error *sampled_event_parse(const char *text, struct sampled_event *out)
{
    const size_t length = strcspn(text, ":");
    *out = (struct sampled_event){0};
    for (size_t i = 0; i < length && length < sizeof out->name; i++)
        out->name[i] = (char)(text[i] == '-' ? '_' : tolower((unsigned char)text[i]));
    if (!find_kind(out->name, &out->kind))
        return error_remedy(error_usage("unknown event '%.*s'", (int)length, text),
                            "Use cycles, cpu_clock, imiss, dmiss or one of perf's names, such as "
                            "page-faults.");
    out->period = default_period(out);
    const bool is_cycles =
        out->kind.type == PERF_TYPE_HARDWARE && out->kind.config == PERF_COUNT_HW_CPU_CYCLES;
    out->varies = !text[length] && (is_cycles || sampled_event_is_clock(out));
    const uint64_t shortest = sampled_event_is_clock(out) ? SHORTEST_CLOCK_PERIOD : 1;
    if (text[length] && (!number_parse(text + length + 1, &out->period) || out->period < shortest ||
                         out->period > LONGEST_PERIOD))
        return error_usage("the period of %s must be a whole number from %" PRIu64 " to %" PRIu64
                           ", not '%s'",
                           out->name, shortest, LONGEST_PERIOD, text + length + 1);
    return NULL;
}

struct sampled_event sampled_event_default(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_HARDWARE,
                                         .config = PERF_COUNT_HW_CPU_CYCLES,
                                         .sample_period = LONGEST_PERIOD,
                                         .disabled = 1,
                                         .exclude_kernel = 1};
    AUTO_CLOSE int fd = perf_event_open(&attributes, 0, -1, 0);
    struct sampled_event event;
    error_destroy(sampled_event_parse(fd >= 0 ? "cycles" : "cpu_clock", &event));
    return event;
}

/* At least 1% to either side: never so near a round number as to stay in step with it. */
uint64_t sampled_event_random_period(const struct sampled_event *event, enum period_spread spread)
{
    if (!event->varies)
        return event->period;
    const uint64_t noise = hash_word(clock_now_ns());
    const uint64_t change = event->period / 100 + noise / 2 % (event->period / 100 * (spread - 1));
    return noise % 2 ? event->period + change : event->period - change;
}
