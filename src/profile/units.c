#include "profile/units.h"

#include "base/clock.h"

#include <strings.h>

struct unit {
    const char *name, *symbol; /* the name may also be plural */
    const char *base;
    int64_t factor;
};

static const struct unit units[] = {
    {"nanosecond", "ns", "nanoseconds", 1},
    {"microsecond", "us", "nanoseconds", 1000},
    {"microsecond", "µs", "nanoseconds", 1000},
    {"millisecond", "ms", "nanoseconds", NS_PER_MS},
    {"second", "s", "nanoseconds", NS_PER_SECOND},
    {"sec", "s", "nanoseconds", NS_PER_SECOND},
    {"minute", "min", "nanoseconds", 60 * NS_PER_SECOND},
    {"hour", "hr", "nanoseconds", 3600 * NS_PER_SECOND},
    /* As pprof has them, these are powers of 1024. */
    {"byte", "b", "bytes", 1},
    {"kilobyte", "kb", "bytes", 1 << 10},
    {"kibibyte", "kib", "bytes", 1 << 10},
    {"megabyte", "mb", "bytes", 1 << 20},
    {"mebibyte", "mib", "bytes", 1 << 20},
    {"gigabyte", "gb", "bytes", 1 << 30},
    {"gibibyte", "gib", "bytes", 1 << 30},
};

static const struct unit *find_unit(const char *text)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        const size_t length = strlen(unit->name);
        if (!strcasecmp(text, unit->symbol) || (!strncasecmp(text, unit->name, length) &&
                                                (!text[length] || !strcasecmp(text + length, "s"))))
            return unit;
    }
    return NULL;
}

struct error *profile_convert_units(struct profile *profile)
{
    for (size_t column = 0; column < profile->value_types.count; column++) {
        struct profile_value_type *const type = &profile->value_types.items[column];
        const struct unit *const unit = find_unit(type->unit);
        if (!unit)
            continue;
        if (profile_magnitude(profile, column) > (uint64_t)(INT64_MAX / unit->factor))
            return error_new("it is too large: in %s, its values add up to more than 63 bits",
                             unit->base);
        for (size_t i = 0; i < profile->samples.count; i++)
            profile_sample_values(profile, i)[column] *= unit->factor;
        type->unit = profile_string(profile, unit->base);
    }
    const struct unit *const unit = find_unit(profile->period_type.unit);
    int64_t period = 0;
    if (unit && !__builtin_mul_overflow(profile->period, unit->factor, &period)) {
        profile->period = period;
        profile->period_type.unit = profile_string(profile, unit->base);
    }
    return NULL;
}
