#include "profile/import/perf_columns.h"

#include "base/text.h"
#include "profile/epoch_keys.h"
#include "profile/pprof/pprof.h"

#include <ctype.h>
#include <inttypes.h>

/* The names are at the end of a file, and so are lost if it is cut short. */
static char *name_of(const struct recorded_event *event)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock",        "task-clock",     "page-faults",
                                           "context-switches", "cpu-migrations", "minor-faults",
                                           "major-faults"};
    const uint64_t type = event->attributes.type, config = event->attributes.config;
    if (event->name && *event->name)
        return string_copy(event->name);
    if (type == PERF_TYPE_HARDWARE && config < COUNT_OF(hardware))
        return string_copy(hardware[config]);
    if (type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software))
        return string_copy(software[config]);
    return string_format("event-%" PRIu64 "-%" PRIx64, type, config);
}

/* Without terms, as in `cycles/period=9/`, and modifiers, as in `cycles:pp`. */
static size_t plain_length(const char *name)
{
    const size_t before_terms = strcspn(name, "/");
    const char *const terms = name + before_terms;
    if (*terms && terms[1 + strcspn(terms + 1, "=,/")] == '=' && !strstr(terms, "event="))
        return before_terms;
    const char *const last = strrchr(name, ':') ?: strrchr(name, '/');
    return last && !last[1 + strspn(last + 1, "ukhpPGHSDIWeb")] ? (size_t)(last - name)
                                                                : strlen(name);
}

static char *column_name(const char *name, size_t length)
{
    char *const column = memory_zeroed(length + sizeof "event", 1);
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        if (isalnum((unsigned char)name[i]))
            column[used++] = name[i];
        else if (used && column[used - 1] != '_')
            column[used++] = '_';
    }
    if (used)
        column[used - (column[used - 1] == '_')] = '\0';
    else
        memcpy(column, "event", sizeof "event");
    return column;
}

/* Reports give some names a meaning. */
static bool is_free(const struct profile *profile, const char *name)
{
    size_t column = 0;
    return !profile_find_value_type(profile, name, &column) && !text_equal(name, VALUE_CPU) &&
           !text_equal(name, VALUE_SAMPLES) && !text_ends_with(name, VALUE_SAMPLES_SUFFIX);
}

static char *choose_column_name(const struct profile *profile, const char *name)
{
    AUTO_FREE char *plain = column_name(name, plain_length(name));
    AUTO_FREE char *full = column_name(name, strlen(name));
    AUTO_FREE char *chosen = string_copy(is_free(profile, plain) ? plain : full);
    for (unsigned number = 2; !is_free(profile, chosen); number++) {
        free(chosen);
        chosen = string_format("%s_%u", full, number);
    }
    return TAKE(chosen);
}

static size_t add_columns(struct profile *profile, const struct recorded_event *event)
{
    AUTO_FREE char *name = name_of(event);
    const bool is_time = recorded_event_is_clock(event);
    size_t first = 0;
    const bool is_cpu = is_time && !profile_find_value_type(profile, VALUE_CPU, &first);
    AUTO_FREE char *column = is_cpu ? string_copy(VALUE_CPU) : choose_column_name(profile, name);
    AUTO_FREE char *samples = string_format("%s" VALUE_SAMPLES_SUFFIX, column);
    first = profile_add_value_type(profile, is_cpu ? VALUE_SAMPLES : samples, "count");
    profile_add_value_type(profile, column, is_time ? "nanoseconds" : "count");
    AUTO_FREE char *key = string_format(PROPERTY_EVENT_PREFIX "%s", column);
    profile_set_property(profile, key, "%s", name);
    return first;
}

struct error *perf_columns_init(struct perf_columns *columns, struct profile *profile,
                                const struct perf_header *header)
{
    *columns = (struct perf_columns){profile, header};
    vector_for_each (event, &header->events) {
        const bool is_counted = !recorded_event_is_software(event, PERF_COUNT_SW_DUMMY);
        if (is_counted && profile->value_types.count == PPROF_MOST_VALUE_TYPES)
            return error_new("it samples more than the limit of %d events",
                             PPROF_MOST_VALUE_TYPES / 2);
        vector_push(&columns->of_event, {is_counted, is_counted ? add_columns(profile, event) : 0});
    }
    return NULL;
}

struct error *perf_columns_count(struct perf_columns *columns, size_t event,
                                 struct profile_sample sample, uint64_t amount)
{
    struct event_columns *const own = &columns->of_event.items[event];
    if (!own->is_counted)
        return NULL;
    if (__builtin_add_overflow(own->total, amount, &own->total))
        return error_new("it is damaged: its samples' periods add up to more than 63 bits");
    int64_t *const values = profile_intern_sample(columns->profile, sample.stack, sample.labels);
    values[own->samples]++;
    values[own->samples + 1] += (int64_t)amount;
    return NULL;
}

static void warn_of_partial_counts(struct profile *profile, const struct recorded_event *event,
                                   const char *metric)
{
    const struct perf_event_attr *const attributes = &event->attributes;
    if (attributes->write_backward)
        profile_warn(profile, "With --overwrite, perf keeps only the latest records, so totals may "
                              "be too low and names may be missing.");
    if (!recorded_event_period(event) &&
        !(attributes->sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ)))
        profile_warn(profile,
                     "The periods were not recorded, so %s counts samples and not events. Record "
                     "without --no-period, or with -c.",
                     metric);
}

void perf_columns_finish(const struct perf_columns *columns)
{
    struct profile *const profile = columns->profile;
    AUTO_FREE char *names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < columns->of_event.count; i++) {
        const struct event_columns *const own = &columns->of_event.items[i];
        if (!own->total)
            continue;
        const struct profile_value_type type = profile->value_types.items[own->samples + 1];
        const struct recorded_event *const event = &columns->header->events.items[i];
        warn_of_partial_counts(profile, event, type.name);
        if (!count++) {
            profile->default_value = own->samples + 1;
            profile->period_type = type;
            profile->period = (int64_t)MIN(recorded_event_period(event), INT64_MAX);
        }
        AUTO_FREE char *before = names;
        names = string_format("%s%s%s", before ?: "", before ? ", " : "", type.name);
    }
    if (count > 1)
        profile_warn(profile, "The recording has %zu events, and --metric chooses one: %s.", count,
                     names);
}

void perf_columns_deinit(struct perf_columns *columns)
{
    vector_deinit(&columns->of_event);
}

const char *perf_columns_of_event(const struct profile *profile, const char *name)
{
    const char *found = NULL;
    vector_for_each (property, &profile->properties) {
        const char *const event = property->value;
        if (!text_starts_with(property->key, PROPERTY_EVENT_PREFIX) ||
            !text_starts_with(event, name))
            continue;
        if (text_equal(event, name) || (!found && plain_length(event) == strlen(name)))
            found = property->key + strlen(PROPERTY_EVENT_PREFIX);
    }
    return found;
}
