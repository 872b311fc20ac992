#include "profile/own_line.h"

#include "base/text.h"
#include "profile/own_code.h"

static bool is_own(const struct profile *profile, struct profile_line line)
{
    return !own_code_is_system_source(profile->functions.items[line.function].file);
}

uint32_t own_line_index(const struct profile *profile, const struct profile_location *location)
{
    for (uint32_t i = 0; i < location->line_count; i++)
        if (is_own(profile, location->lines[i]))
            return i;
    return 0;
}

uint32_t own_line_location(const struct profile *profile, uint32_t stack)
{
    for (uint32_t at = stack; at; at = profile->stacks.items[at].caller) {
        const uint32_t id = profile->stacks.items[at].location;
        const struct profile_location *const location = &profile->locations.items[id];
        if (location->mapping &&
            !own_code_is_runtime(text_base_name(profile->mappings.items[location->mapping].path)) &&
            (!location->line_count ||
             is_own(profile, location->lines[own_line_index(profile, location)])))
            return id;
    }
    return profile->stacks.items[stack].location;
}
