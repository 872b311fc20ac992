#include "profile/scripts.h"

#include "base/hash.h"
#include "base/text.h"

enum { MOST_SHORTENED_PARTS = 4 };

bool scripts_is_mapping(const struct profile_mapping *mapping)
{
    return mapping->kind == MAPPING_JIT && *mapping->path == '[' &&
           !text_equal(mapping->path, GENERATED_CODE_IMAGE);
}

bool scripts_are_in(const struct profile *profile)
{
    vector_for_each (mapping, &profile->mappings)
        if (scripts_is_mapping(mapping))
            return true;
    return false;
}

const char *scripts_longer_end(const char *path, const char *end)
{
    const char *const slash = end > path ? memrchr(path, '/', (size_t)(end - 1 - path)) : NULL;
    return slash ? slash + 1 : path;
}

const char *scripts_short_file(const char *path)
{
    if (*path == '<' || text_starts_with(path, "node:"))
        return path;
    const char *const base = text_base_name(path);
    if (!*base)
        return path;
    const bool says_nothing = text_starts_with(base, "__") || text_starts_with(base, "index.");
    return says_nothing ? scripts_longer_end(path, base) : base;
}

static bool is_script(const struct profile *profile, const struct profile_function *function)
{
    return scripts_is_mapping(&profile->mappings.items[function->mapping]);
}

void scripts_shorten_files(struct map *files, struct string_pool *pool)
{
    CLEANUP(map_deinit) struct map users = {0};
    map_for_each (file, files) {
        const char *const path = (const char *)file->key;
        const char *end = scripts_short_file(path);
        for (size_t parts = 0; parts < MOST_SHORTENED_PARTS; parts++) {
            map_insert(&users, (uintptr_t)string_pool_intern(pool, end))->value++;
            if (end == path)
                break;
            end = scripts_longer_end(path, end);
        }
    }
    map_for_each (file, files) {
        const char *const path = (const char *)file->key;
        const char *end = scripts_short_file(path);
        for (size_t parts = 1;
             end != path && map_find(&users, (uintptr_t)string_pool_intern(pool, end))->value > 1;
             parts++)
            end = parts < MOST_SHORTENED_PARTS ? scripts_longer_end(path, end) : path;
        file->pointer = (void *)string_pool_intern(pool, end);
    }
}

static uint64_t key_of(const struct profile_function *function)
{
    return hash_combine(hash_word((uintptr_t)function->name), (uintptr_t)function->file) >> 1;
}

const char **scripts_name_images(const struct profile *profile, struct string_pool *pool)
{
    static const uint64_t SEVERAL = UINT64_MAX;
    const char **const images = memory_zeroed(profile->functions.count, sizeof *images);
    CLEANUP(map_deinit) struct map files = {0}, start_lines = {0};
    vector_for_each (function, &profile->functions) {
        if (!is_script(profile, function) || !*function->file)
            continue;
        map_insert(&files, (uintptr_t)function->file);
        uint64_t *const line = &map_insert(&start_lines, key_of(function))->value;
        if (function->start_line)
            *line = !*line || *line == function->start_line ? function->start_line : SEVERAL;
    }
    scripts_shorten_files(&files, pool);
    for (size_t id = 0; id < profile->functions.count; id++) {
        const struct profile_function *const function = &profile->functions.items[id];
        if (!is_script(profile, function))
            continue;
        images[id] =
            map_pointer(&files, (uintptr_t)function->file)
                ?: string_pool_intern(pool, profile->mappings.items[function->mapping].path);
        if (*function->file && function->start_line &&
            map_find(&start_lines, key_of(function))->value == SEVERAL) {
            AUTO_FREE char *with_line = string_format("%s:%u", images[id], function->start_line);
            images[id] = string_pool_intern(pool, with_line);
        }
    }
    return images;
}

static bool is_standard_library(const struct profile_function *function, const char *runtime)
{
    static const char *const java_packages[] = {"java.", "javax.", "jdk.", "sun.", "com.sun."};
    for (size_t i = 0; text_equal(runtime, "[java]") && i < COUNT_OF(java_packages); i++)
        if (text_starts_with(function->name, java_packages[i]))
            return true;
    const char *const file = function->file;
    if (!*file || text_starts_with(file, "<frozen ") || text_starts_with(file, "node:"))
        return true;
    return (strstr(file, "/lib/python3.") || strstr(file, "/lib64/python3.")) &&
           !strstr(file, "-packages/");
}

bool scripts_is_runtime_image(const char *path)
{
    static const char *const starts[] = {"python",  "libpython", "libjvm.",  "libjava.", "libjli.",
                                         "libnio.", "libnet.",   "libnode.", "libuv."};
    const char *const name = text_base_name(path);
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(name, starts[i]))
            return true;
    return text_equal(name, "java") || text_equal(name, "node") || strstr(path, "/lib-dynload/");
}

bool scripts_came_with_runtime(const struct profile *profile,
                               const struct profile_function *function)
{
    const char *const image = profile->mappings.items[function->mapping].path;
    return is_script(profile, function) ? is_standard_library(function, image)
                                        : scripts_is_runtime_image(image);
}
