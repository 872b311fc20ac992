#include "profile/heap/sampling.h"

#include "base/text.h"
#include "profile/heap/heap_profile.h"
#include "profile/heap_keys.h"

bool heap_sampling_init(struct heap_sampling *out, const struct profile *profile, size_t column)
{
    const char *const name = profile->value_types.items[column].name;
    *out = (struct heap_sampling){profile, column, text_ends_with(name, "space"),
                                  heap_profile_is(profile)};
    if (!out->counts_bytes && !text_ends_with(name, "objects"))
        return false;
    if (!out->is_own && (profile->period <= 1 || !text_equal(profile->period_type.unit, "bytes")))
        return false;
    /* In profkit's, all that was allocated tells the size best, and the peak has no count. */
    const char *const family = out->is_own ? VALUE_ALLOC_SPACE : name;
    const int length =
        (int)(strlen(family) - strlen(text_ends_with(family, "space") ? "space" : "objects"));
    AUTO_FREE char *bytes = string_format("%.*sspace", length, family);
    AUTO_FREE char *objects = string_format("%.*sobjects", length, family);
    out->has_sizes = profile_find_value_type(profile, bytes, &out->bytes_column) &&
                     profile_find_value_type(profile, objects, &out->objects_column);
    return true;
}

/* If nothing tells, it is taken as small, which gives the most noise. */
static double block_size(const struct heap_sampling *sampling, size_t sample)
{
    const struct profile *const profile = sampling->profile;
    const uint32_t labels = profile->samples.items[sample].labels;
    const int64_t labelled = profile_label_number(profile, labels, "bytes");
    if (labelled > 0)
        return (double)labelled;
    const int64_t *const values = profile_sample_values(profile, sample);
    double size = 1;
    if (sampling->has_sizes && values[sampling->objects_column])
        size =
            fabs((double)values[sampling->bytes_column] / (double)values[sampling->objects_column]);
    /* The count of a few large blocks is far off once it is rounded. */
    const double class = (double)profile_label_number(profile, labels, LABEL_SIZE_CLASS);
    return fmax(class > 0 ? fmin(fmax(size, class / 2), class) : size, 1);
}

struct heap_estimate heap_sampling_estimate(const struct heap_sampling *sampling, size_t sample)
{
    const struct profile *const profile = sampling->profile;
    const double value = fabs((double)profile_sample_values(profile, sample)[sampling->column]);
    if (value == 0)
        return (struct heap_estimate){0};
    const int64_t every =
        sampling->is_own
            ? profile_label_number(profile, profile->samples.items[sample].labels, LABEL_EVERY)
            : profile->period;
    const double size = block_size(sampling, sample);
    const double chance = every > 1 ? -expm1(-size / (double)every) : 1;
    const double weight = (sampling->counts_bytes ? size : 1) / chance;
    /* The number of samples is binomial. */
    return (struct heap_estimate){value / weight, value * weight * (1 - chance)};
}

bool heap_sampling_is_exact(const struct heap_sampling *sampling)
{
    const char *const name = sampling->profile->value_types.items[sampling->column].name;
    return sampling->profile->period <= 1 || text_equal(name, VALUE_MMAP_ALLOC_SPACE) ||
           text_equal(name, VALUE_MMAP_INUSE_SPACE);
}
