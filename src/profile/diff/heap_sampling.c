#include "profile/diff/heap_sampling.h"

#include "base/text.h"

#include <math.h>

bool heap_sampling_init(struct heap_sampling *out, const struct profile *profile, size_t column)
{
    const char *const name = profile->value_types.items[column].name;
    *out = (struct heap_sampling){profile, column, text_ends_with(name, "space")};
    if (profile->period <= 1 || !text_equal(profile->period_type.unit, "bytes") ||
        (!out->counts_bytes && !text_ends_with(name, "objects")))
        return false;
    const size_t prefix = strlen(name) - strlen(out->counts_bytes ? "space" : "objects");
    AUTO_FREE char *partner =
        string_format("%.*s%s", (int)prefix, name, out->counts_bytes ? "objects" : "space");
    out->has_partner = profile_find_value_type(profile, partner, &out->partner);
    return true;
}

/* If nothing tells, it is taken as small, which gives the most noise. */
static double block_size(const struct heap_sampling *sampling, size_t sample)
{
    const struct profile *const profile = sampling->profile;
    const int64_t labelled =
        profile_label_number(profile, profile->samples.items[sample].labels, "bytes");
    if (labelled > 0)
        return (double)labelled;
    const int64_t *const values = profile_sample_values(profile, sample);
    if (!sampling->has_partner || !values[sampling->partner])
        return 1;
    const double ratio = fabs((double)values[sampling->column] / (double)values[sampling->partner]);
    return fmax(sampling->counts_bytes ? ratio : 1 / ratio, 1);
}

struct heap_estimate heap_sampling_estimate(const struct heap_sampling *sampling, size_t sample)
{
    const double value =
        fabs((double)profile_sample_values(sampling->profile, sample)[sampling->column]);
    const double size = block_size(sampling, sample);
    const double chance = -expm1(-size / (double)sampling->profile->period);
    const double weight = (sampling->counts_bytes ? size : 1) / chance;
    /* The number of samples is binomial. */
    return (struct heap_estimate){value / weight, value * weight * (1 - chance)};
}
