#include "profile/extract.h"

#include "profile/merge.h"

struct profile *profile_extract(const struct profile *profile, const int64_t *values,
                                const uint32_t *samples, size_t count)
{
    /* It shares everything but the samples with `profile`, and is only read. */
    struct profile view = *profile;
    memset(&view.samples, 0, sizeof view.samples);
    memset(&view.values, 0, sizeof view.values);
    const size_t width = profile->value_types.count;
    for (size_t i = 0; i < count; i++) {
        vector_push(&view.samples, profile->samples.items[samples[i]]);
        for (size_t column = 0; column < width; column++)
            vector_push(&view.values, values[samples[i] * width + column]);
    }
    struct profile *const part = profile_create();
    struct profile_merger *const merger = profile_merger_create(part);
    /* Adding to an empty profile fails only if the whole's own sums overflow. */
    error_destroy(profile_merger_add(merger, &view, NULL));
    profile_merger_destroy(merger);
    profile_copy_header(part, profile);
    vector_deinit(&view.samples);
    vector_deinit(&view.values);
    return part;
}
