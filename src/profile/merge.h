/* Adds profiles up. Value types are matched by name, and new ones appended. Images are matched by
 * build id (or content hash, or path and time), and addresses are moved to where the image was
 * first seen. Only what the chosen samples use is copied, so merging into an empty profile also
 * serves to filter, split or compact one. The heap over time follows the samples, but a sum of
 * profiles has none. */
#pragma once

#include "profile/profile.h"

struct merge_options {
    const struct profile_label *labels; /* put on every sample, replacing those of the same key */
    size_t label_count;
    const char *const *dropped_labels; /* keys to leave out, NULL-terminated; may be NULL */
    /* Chooses the samples; NULL takes all. */
    bool (*keep)(const struct profile *from, size_t sample, void *context);
    void *context;
    bool with_timeline; /* appends it whole, whichever samples are chosen */
    bool with_latency;  /* likewise */
};

/* It indexes the locations of `into` once, so that each addition costs only its own size.
 * `into` outlives it, and gains locations only through it meanwhile. */
struct profile_merger;

NEVER_NULL struct profile_merger *profile_merger_create(struct profile *into);
void profile_merger_destroy(struct profile_merger *merger);

static inline void profile_merger_cleanup(struct profile_merger **merger)
{
    profile_merger_destroy(*merger);
}

/* Adds samples, and nothing of the header. `options` may be NULL. Fails, adding no sample, if a
 * value type has another unit or a sum would overflow. */
MUST_USE struct error *profile_merger_add(struct profile_merger *merger, const struct profile *from,
                                          const struct merge_options *options);

/* Replaces `*profile` by what a merge with these options takes of it, under the same header. */
void profile_keep_only(struct profile **profile, const struct merge_options *options);

/* Copies the time, duration, period, default value and properties to a profile without any. */
void profile_copy_header(struct profile *into, const struct profile *from);
/* The header of two runs together: the earlier time and the sum of the durations. Counts (runs,
 * stops, losses) add up and warnings are joined; of other properties, the first stays. */
void profile_merge_header(struct profile *into, const struct profile *from);
