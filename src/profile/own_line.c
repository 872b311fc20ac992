#include "profile/own_line.h"

#include "base/text.h"

static bool is_system_source(const char *path)
{
    static const char *const parts[] = {"/usr/include/",
                                        "/include/c++/",
                                        "/lib/gcc/",
                                        "/lib/clang/",
                                        "/rustc/",
                                        "/rustlib/src/",
                                        "/src/sync/atomic/",
                                        "/src/runtime/internal/atomic/",
                                        "/src/internal/runtime/atomic/"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return false;
}

static bool is_runtime(const struct profile_mapping *image)
{
    static const char *const names[] = {"libc.so",      "libpthread.so", "libatomic.so",
                                        "libstdc++.so", "libc++.so",     "libgomp.so",
                                        "ld-musl-"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(text_base_name(image->path), names[i]))
            return true;
    return false;
}

static bool is_own(const struct profile *profile, struct profile_line line)
{
    return !is_system_source(profile->functions.items[line.function].file);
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
        if (location->mapping && !is_runtime(&profile->mappings.items[location->mapping]) &&
            (!location->line_count ||
             is_own(profile, location->lines[own_line_index(profile, location)])))
            return id;
    }
    return profile->stacks.items[stack].location;
}
