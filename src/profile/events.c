#include "profile/events.h"

#include "base/text.h"
#include "profile/epoch_keys.h"

#include <ctype.h>

static uint64_t figure_of(const struct profile *profile, const char *prefix, const char *event)
{
    AUTO_FREE char *key = string_format("%s%s", prefix, event);
    return profile_property_number(profile, key);
}

static struct profile_event describe(const struct profile *profile, size_t samples_column,
                                     size_t amount_column)
{
    const struct profile_value_type type = profile->value_types.items[amount_column];
    const int64_t samples = profile_total(profile, samples_column);
    const int64_t amount = profile_total(profile, amount_column);
    const uint64_t enabled = figure_of(profile, PROPERTY_ENABLED_PREFIX, type.name);
    const uint64_t counted = figure_of(profile, PROPERTY_COUNTED_PREFIX, type.name);
    return (struct profile_event){
        type.name,
        type.unit,
        samples_column,
        amount_column,
        samples > 0 && amount > 0 ? ((uint64_t)amount + (uint64_t)samples / 2) / (uint64_t)samples
                                  : figure_of(profile, PROPERTY_PERIOD_PREFIX, type.name) ?: 1,
        counted < enabled ? (unsigned)((double)counted / (double)enabled * ALWAYS_COUNTED + 0.5)
                          : ALWAYS_COUNTED};
}

static void find_paired_columns(const struct profile *profile, struct profile_events *events)
{
    size_t samples_column = 0;
    for (size_t column = 0; column < profile->value_types.count; column++) {
        AUTO_FREE char *name =
            string_format("%s" VALUE_SAMPLES_SUFFIX, profile->value_types.items[column].name);
        if (profile_find_value_type(profile, name, &samples_column))
            vector_push(events, describe(profile, samples_column, column));
    }
}

struct profile_events profile_events(const struct profile *profile)
{
    struct profile_events events = {0};
    find_paired_columns(profile, &events);
    size_t samples_column = 0;
    if (events.count)
        return events;
    if (profile->value_types.count == 2 &&
        profile_find_value_type(profile, VALUE_SAMPLES, &samples_column)) {
        vector_push(&events, describe(profile, samples_column, 1 - samples_column));
        return events;
    }
    const size_t count = profile->value_types.count;
    for (size_t i = 0; i < count; i++) {
        const size_t column = (profile->default_value + i) % count;
        vector_push(&events, describe(profile, column, column));
    }
    return events;
}

static bool is_spelling_of(const char *typed, const char *name)
{
    while (*name && (*typed == *name || tolower((unsigned char)*typed) == *name ||
                     (*typed == '-' && *name == '_')))
        typed++, name++;
    return !*typed && !*name;
}

struct error *profile_events_find(const struct profile_events *events, const char *name,
                                  size_t *index)
{
    AUTO_FREE char *known = string_copy("");
    for (*index = 0; *index < events->count; ++*index) {
        if (!name || is_spelling_of(name, events->items[*index].name))
            return NULL;
        AUTO_FREE char *before = known;
        known = string_format("%s%s%s", before, *index ? ", " : "", events->items[*index].name);
    }
    if (!events->count)
        return error_new("nothing has been sampled");
    return error_remedy(error_new("the event '%s' was not sampled", name), "There is: %s.", known);
}
