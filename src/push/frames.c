#include "push/frames.h"

#include "base/text.h"
#include "profile/events.h"
#include "profile/keys.h"

enum { MOST_FRAMES = 1000, OUTER_FRAMES = 200, INNER_FRAMES = MOST_FRAMES - OUTER_FRAMES - 1 };

/* By image, since a name for each address would grow without end in generated code. */
static void name_locations(struct profile *profile)
{
    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct profile_location *const location = &profile->locations.items[id];
        if (location->line_count)
            continue;
        const char *const path = profile_image_path(&profile->mappings.items[location->mapping]);
        AUTO_FREE char *name = string_format(UNKNOWN_FUNCTION " (in %s)", text_base_name(path));
        const struct profile_function function = {name, name, .mapping = location->mapping};
        const struct profile_line line = {profile_intern_function(profile, &function)};
        profile_set_lines(profile, id, &line, 1);
    }
}

static uint32_t shorten(struct profile *profile, uint32_t stack, const uint32_t *depths)
{
    uint32_t inner[INNER_FRAMES] = {0};
    for (size_t i = 0; depths[stack] > OUTER_FRAMES; i++) {
        if (i < INNER_FRAMES)
            inner[i] = profile->stacks.items[stack].location;
        stack = profile->stacks.items[stack].caller;
    }
    stack = profile_intern_stack(profile, stack, profile_intern_marker(profile, MARKER_LEFT_OUT));
    for (size_t i = INNER_FRAMES; i--;)
        stack = profile_intern_stack(profile, stack, inner[i]);
    return stack;
}

void push_fit_frames(struct profile *profile)
{
    name_locations(profile);
    AUTO_FREE uint32_t *depths = memory_zeroed(profile->stacks.count, sizeof *depths);
    for (size_t id = 1; id < profile->stacks.count; id++)
        depths[id] = depths[profile->stacks.items[id].caller] + 1;
    vector_for_each (sample, &profile->samples)
        if (depths[sample->stack] > MOST_FRAMES)
            sample->stack = shorten(profile, sample->stack, depths);
}
