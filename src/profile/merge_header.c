#include "base/number.h"
#include "base/text.h"
#include "profile/call_keys.h"
#include "profile/columns_and_labels.h"
#include "profile/ending.h"
#include "profile/epoch_keys.h"
#include "profile/memory_keys.h"
#include "profile/merge.h"
#include "profile/sample_filter.h"
#include "profile/scripts.h"

#include <inttypes.h>

static void append_property(struct profile *into, const struct profile_property *property)
{
    vector_push(&into->properties,
                {profile_string(into, property->key), profile_string(into, property->value)});
}

void profile_copy_header(struct profile *into, const struct profile *from)
{
    into->time_ns = from->time_ns;
    into->duration_ns = from->duration_ns;
    into->period = from->period;
    into->period_type = (struct profile_value_type){profile_string(into, from->period_type.name),
                                                    profile_string(into, from->period_type.unit)};
    into->default_value = from->default_value;
    if (from->default_value < from->value_types.count)
        profile_find_value_type(into, from->value_types.items[from->default_value].name,
                                &into->default_value);
    vector_for_each (property, &from->properties)
        append_property(into, property);
}

static bool is_count(const char *key)
{
    static const char *const counts[] = {
        PROPERTY_STOPS,         PROPERTY_UNFILTERED,     PROPERTY_ESTIMATED,
        PROPERTY_DAMAGED,       PROPERTY_NEARBY_SAMPLES, PROPERTY_RUNNING_NS,
        PROPERTY_KERNEL_CPU_NS, PROPERTY_COUNTED_NS,     PROPERTY_HELD_NS,
        PROPERTY_LIFETIMES_NS,  PROPERTY_RUNNING_STACKS, PROPERTY_UNSEEN_STARTS_NS,
        PROPERTY_TRACED_CALLS,  PROPERTY_DROPPED_CALLS};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (text_equal(key, counts[i]))
            return true;
    return text_starts_with(key, PROPERTY_LOST_PREFIX);
}

static void merge_properties(struct profile *into, const struct profile *from)
{
    struct map first_of_key = {0}; /* positions from 1 */
    for (size_t i = into->properties.count; i > 0; i--)
        map_insert(&first_of_key, (uintptr_t)into->properties.items[i - 1].key)->value = i;
    vector_for_each (property, &from->properties) {
        const struct map_entry *const known =
            map_find(&first_of_key, (uintptr_t)profile_string(into, property->key));
        uint64_t old = 0, added = 0;
        if (text_equal(property->key, PROPERTY_WARNING)) {
            profile_warn(into, "%s", property->value);
        } else if (text_equal(property->key, PROPERTY_ENDING)) {
            profile_add_ending(into, property->value);
        } else if (text_starts_with(property->key, PROPERTY_SCRIPT_PREFIX)) {
            profile_add_property_once(into, property->key, "%s", property->value);
        } else if (!known || text_equal(property->key, PROPERTY_EPOCH_SPAN) ||
                   (text_equal(property->key, PROPERTY_FILTER) &&
                    !text_equal(property->value, into->properties.items[known->value - 1].value))) {
            append_property(into, property);
        } else if (is_count(property->key) && number_parse(property->value, &added) &&
                   number_parse(into->properties.items[known->value - 1].value, &old)) {
            AUTO_FREE char *sum = string_format("%" PRIu64, old + added);
            into->properties.items[known->value - 1].value = profile_string(into, sum);
        }
    }
    map_deinit(&first_of_key);
}

void profile_merge_header(struct profile *into, const struct profile *from)
{
    if (from->time_ns && (!into->time_ns || from->time_ns < into->time_ns))
        into->time_ns = from->time_ns;
    if (__builtin_add_overflow(into->duration_ns, from->duration_ns, &into->duration_ns))
        into->duration_ns = INT64_MAX;
    const uint64_t runs = profile_runs(into) + profile_runs(from);
    const bool is_mixed = profile_property_number(into, PROPERTY_RECURSION_APART) !=
                          profile_property_number(from, PROPERTY_RECURSION_APART);
    merge_properties(into, from);
    if (is_mixed)
        profile_set_property(into, PROPERTY_RECURSION_APART, "0");
    profile_set_property(into, PROPERTY_RUNS, "%" PRIu64, runs);
}
