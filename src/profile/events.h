/* Any profile as the DCPI tools see it: samples of events, at the innermost frame. */
#pragma once

#include "profile/profile.h"

/* What stands for the image of an address that is in none. */
#define UNKNOWN_IMAGE "[unknown]"

enum { ALWAYS_COUNTED = 10000 };

struct profile_event {
    const char *name, *unit;
    size_t samples_column, amount_column; /* the same where a profile has no counts of samples */
    uint64_t period;                      /* the mean amount in a sample */
    unsigned counted;                     /* the share of the time, out of ALWAYS_COUNTED */
};

struct profile_events {
    struct profile_event *items;
    size_t count, capacity;
};

/* The profile's main event comes first. The caller frees the items. */
struct profile_events profile_events(const struct profile *profile);
/* With `name` NULL, the first. '-' may stand for '_'. */
MUST_USE struct error *profile_events_find(const struct profile_events *events, const char *name,
                                           size_t *index);

static inline const struct profile_location *profile_leaf(const struct profile *profile,
                                                          size_t sample)
{
    const uint32_t stack = profile->samples.items[sample].stack;
    return &profile->locations.items[profile->stacks.items[stack].location];
}

/* The address as objdump shows it. */
static inline uint64_t profile_file_address(const struct profile *profile,
                                            const struct profile_location *location)
{
    return location->address - profile->mappings.items[location->mapping].bias;
}

/* The function that was not inlined; its name is "" if there is none. */
static inline const struct profile_function *
profile_procedure(const struct profile *profile, const struct profile_location *location)
{
    const uint32_t count = location->line_count;
    return &profile->functions.items[count ? location->lines[count - 1].function : 0];
}

static inline const char *profile_image_path(const struct profile_mapping *image)
{
    return *image->path ? image->path : UNKNOWN_IMAGE;
}

/* Its build id, else the hash of its contents, else "". */
static inline const char *profile_image_id(const struct profile_mapping *image)
{
    return *image->build_id ? image->build_id : image->content_hash;
}
