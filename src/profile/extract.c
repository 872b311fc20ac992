#include "profile/extract.h"

#include "profile/merge.h"

static struct profile *extract(const struct profile *profile, const int64_t *values, size_t columns,
                               const uint32_t *samples, size_t count)
{
    /* It shares everything but the samples with `profile`, and is only read. */
    struct profile view = *profile;
    memset(&view.samples, 0, sizeof view.samples);
    memset(&view.values, 0, sizeof view.values);
    view.value_types.count = columns;
    const size_t width = profile->value_types.count;
    for (size_t i = 0; i < count; i++) {
        vector_push(&view.samples, profile->samples.items[samples[i]]);
        for (size_t column = 0; column < columns; column++)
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

struct profile *profile_extract(const struct profile *profile, const int64_t *values,
                                const uint32_t *samples, size_t count)
{
    return extract(profile, values, profile->value_types.count, samples, count);
}

struct profile *profile_extract_columns(const struct profile *profile, size_t columns,
                                        const uint32_t *samples, size_t count)
{
    return extract(profile, profile->values.items, columns, samples, count);
}

void profile_list_nonzero(const struct profile *profile, const int64_t *values, size_t columns,
                          struct sample_list *out)
{
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        int64_t any = 0;
        for (size_t column = 0; column < columns; column++)
            any |= values[i * profile->value_types.count + column];
        if (any)
            vector_push(out, i);
    }
}
