#include "report/facts.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/epoch_keys.h"
#include "profile/heap/heap_profile.h"
#include "profile/sample_filter.h"
#include "report/books.h"
#include "report/format.h"
#include "report/heap/limits.h"

#include <inttypes.h>

static void add(struct facts *facts, const char *label, bool is_caveat, char *text)
{
    vector_push(facts, {label, text, is_caveat});
}

/* The column that counts samples, if there is one. */
static size_t count_column(const struct profile *profile)
{
    size_t column = profile->default_value;
    profile_count_column(profile, column, &column);
    return column;
}

static void add_loss(struct facts *facts, const char *label, double count, double total, char *text)
{
    vector_push(facts, {label, text, true, 100 * count < total});
}

static void add_marker_share(struct facts *facts, const struct profile *profile, double total,
                             const char *marker)
{
    AUTO_FREE bool *is_under = memory_zeroed(profile->stacks.count, sizeof *is_under);
    AUTO_FREE bool *is_marker = memory_zeroed(profile->locations.count, sizeof *is_marker);
    for (size_t id = 1; id < profile->locations.count; id++) {
        const struct profile_location *const location = &profile->locations.items[id];
        is_marker[id] =
            !location->address && location->line_count == 1 &&
            text_equal(profile->functions.items[location->lines[0].function].name, marker);
    }
    for (size_t id = 1; id < profile->stacks.count; id++)
        is_under[id] = is_marker[profile->stacks.items[id].location] ||
                       is_under[profile->stacks.items[id].caller];
    const size_t column = count_column(profile);
    int64_t under = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (is_under[profile->samples.items[i].stack])
            under += profile_sample_values(profile, i)[column];
    if (under)
        add_loss(facts, "Incomplete", (double)under, total,
                 string_format(
                     "%.2f%% of stacks (%s) are under %s", format_percent((double)under, total),
                     format_value((double)under, profile->value_types.items[column].unit).text,
                     marker));
}

static void add_property(struct facts *facts, double total, const struct profile_property *property)
{
    const char *const key = property->key, *const value = property->value;
    if (text_starts_with(key, PROPERTY_LOST_PREFIX) && !text_equal(value, "0"))
        add_loss(facts, "Lost", strtod(value, NULL), total,
                 string_format("%s sample%s: %s", value, text_equal(value, "1") ? "" : "s",
                               key + strlen(PROPERTY_LOST_PREFIX)));
    else if (text_starts_with(key, PROPERTY_PROBES_CAUSE_PREFIX))
        add(facts, "Not Timed", false,
            string_format("%s: %s", value, key + strlen(PROPERTY_PROBES_CAUSE_PREFIX)));
    else if (text_equal(key, PROPERTY_ESTIMATED) && !text_equal(value, "0"))
        add_loss(facts, "Estimated", strtod(value, NULL), total,
                 string_format("%s sample%s (%.1f%%) got the nearest stack that was seen", value,
                               text_equal(value, "1") ? "" : "s",
                               format_percent(strtod(value, NULL), total)));
    else if (text_equal(key, PROPERTY_SCOPE))
        add(facts, "Scope", false, string_copy(value));
    else if (text_equal(key, PROPERTY_DELAY_NS))
        add(facts, "Delay", true,
            string_format("the command's first %s are left out",
                          format_value(strtod(value, NULL), UNIT_NANOSECONDS).text));
    else if (text_equal(key, PROPERTY_FILTER))
        add(facts, "Filter", true, string_copy(value));
}

static void add_signs(struct facts *facts, const struct profile *profile)
{
    const size_t column = profile->default_value;
    const double magnitude = (double)profile_magnitude(profile, column);
    const double fallen = (magnitude - (double)profile_total(profile, column)) / 2;
    if (fallen <= 0)
        return;
    const char *const unit = profile->value_types.items[column].unit;
    add(facts, "Negative", true,
        string_format("some values are below zero: +%s and %s. Shares are of %s, the sum without "
                      "signs",
                      format_value(magnitude - fallen, unit).text, format_value(-fallen, unit).text,
                      format_value(magnitude, unit).text));
}

static void add_method(struct facts *facts, const struct profile *profile)
{
    const char *const source = profile_property(profile, PROPERTY_SOURCE);
    const char *const note = profile_property(profile, PROPERTY_SOURCE_NOTE);
    if (source)
        add(facts, "Sample Source", false,
            note && *note ? string_format("%s (%s)", source, note) : string_copy(source));
    if (source || profile_property(profile, PROPERTY_STOPS))
        add(facts, "Thread Stops", false,
            string_format("%" PRIu64, profile_property_number(profile, PROPERTY_STOPS)));
    if (profile_property_number(profile, PROPERTY_CPU_ONLY))
        add(facts, "Threads", false, string_copy("only while running"));
    if (profile_property(profile, PROPERTY_PROBES_TIMED))
        add(facts, "Probes", false,
            string_format("%" PRIu64 " timed, %" PRIu64 " only counted, %" PRIu64 " skipped",
                          profile_property_number(profile, PROPERTY_PROBES_TIMED),
                          profile_property_number(profile, PROPERTY_PROBES_COUNTED),
                          profile_property_number(profile, PROPERTY_PROBES_SKIPPED)));
}

void facts_collect(struct facts *facts, const struct profile *profile)
{
    if (profile->duration_ns)
        add(facts, "Duration", false,
            string_copy(format_value((double)profile->duration_ns, UNIT_NANOSECONDS).text));
    if (profile_runs(profile) > 1)
        add(facts, "Runs", false, string_format("%" PRIu64 ", added up", profile_runs(profile)));
    add_method(facts, profile);
    books_add_totals(facts, profile);
    const double total =
        profile->samples.count ? (double)profile_magnitude(profile, count_column(profile)) : 0;
    const double unfiltered = (double)profile_property_number(profile, PROPERTY_UNFILTERED);
    /* A heap's total is in bytes, and no measure for a count of losses. */
    const double sample_count = heap_profile_is(profile) ? 0 : MAX(total, unfiltered);
    vector_for_each (property, &profile->properties)
        add_property(facts, sample_count, property);
    const char *const markers[] = {MARKER_TRUNCATED, MARKER_KERNEL_UNKNOWN, MARKER_STACK_UNKNOWN,
                                   MARKER_OTHER_CALLERS};
    for (size_t i = 0; profile->samples.count && i < COUNT_OF(markers); i++)
        add_marker_share(facts, profile, total, markers[i]);
    add_signs(facts, profile);
    heap_add_caveats(facts, profile);
    facts_add_warnings(facts, profile);
}

void facts_add_warnings(struct facts *facts, const struct profile *profile)
{
    books_add_warnings(facts, profile);
    vector_for_each (property, &profile->properties)
        if (text_equal(property->key, PROPERTY_WARNING))
            add(facts, "Warning", true, string_copy(property->value));
}

void facts_write_caveats(const struct profile *profile, FILE *stream)
{
    CLEANUP(facts_deinit) struct facts facts = {0};
    facts_collect(&facts, profile);
    vector_for_each (fact, &facts)
        if (fact->is_caveat)
            format_field(stream, fact->label, "%s", fact->text);
}

char *facts_time(const struct profile *profile, int64_t time_ns)
{
    const char *zone = profile_property(profile, PROPERTY_UTC_OFFSET) ?: "";
    struct tm parts = {0};
    const char *const end = strptime(zone, "%z", &parts);
    if (!end || *end) {
        zone = "+0000";
        parts.tm_gmtoff = 0;
    }
    const time_t seconds = (time_t)((uint64_t)time_ns / NS_PER_SECOND) + parts.tm_gmtoff;
    char text[32] = "";
    if (gmtime_r(&seconds, &parts))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts);
    return string_format("%s.%03" PRIu64 " %s", text, (uint64_t)time_ns / NS_PER_MS % 1000, zone);
}

const char *facts_subject(const struct profile *profile)
{
    const char *const name =
        profile_property(profile, PROPERTY_PROCESS) ?: profile_property(profile, PROPERTY_HOST);
    if (name)
        return name;
    const size_t id = profile_main_mapping(profile) ?: profile->mappings.count > 1;
    return *profile->mappings.items[id].path ? text_base_name(profile->mappings.items[id].path)
                                             : "profile";
}

bool facts_have_waits(const struct profile *profile)
{
    return text_equal(profile_tool(profile), "sample") &&
           !profile_property_number(profile, PROPERTY_CPU_ONLY);
}
