#include "profile/diff/stable_scripts.h"

#include "base/text.h"
#include "profile/scripts.h"

struct ballot {
    const char *heir;
    size_t votes, functions;
};

static const char *short_file(struct stable_scripts *scripts, const char *path)
{
    return string_pool_intern(&scripts->strings, scripts_short_file(path));
}

static bool has_script_file(const struct profile *profile, const struct profile_function *function)
{
    return *function->file && scripts_is_mapping(&profile->mappings.items[function->mapping]);
}

static void list_files(struct stable_scripts *scripts, const struct profile *profile,
                       struct map *out)
{
    vector_for_each (function, &profile->functions)
        if (has_script_file(profile, function))
            map_insert(out, (uintptr_t)short_file(scripts, function->file));
}

/* Every file has a `<module>` or an `(anonymous)`. */
static bool is_telling(const struct profile *profile, const struct profile_function *function)
{
    return has_script_file(profile, function) && !strchr("<(", *function->name);
}

void stable_scripts_learn(struct stable_scripts *scripts, const struct profile *profile)
{
    if (scripts->has_newest)
        return;
    scripts->has_newest = true;
    list_files(scripts, profile, &scripts->newest_files);
    vector_for_each (function, &profile->functions) {
        if (!is_telling(profile, function))
            continue;
        const uintptr_t name = (uintptr_t)string_pool_intern(&scripts->strings, function->name);
        const uintptr_t file = (uintptr_t)short_file(scripts, function->file);
        const struct map_entry *const known = map_find(&scripts->newest_homes, name);
        const uintptr_t home = !known || known->value == file ? file : 0;
        map_insert(&scripts->newest_homes, name)->value = home;
    }
}

/* A file that the newest profile lacks became the one that has at least half of its functions
 * there, if that one is new. */
void stable_scripts_begin(struct stable_scripts *scripts, const struct profile *profile)
{
    CLEANUP(map_deinit) struct map own_files = {0}, ballots = {0};
    map_deinit(&scripts->renamed);
    list_files(scripts, profile, &own_files);
    vector_for_each (function, &profile->functions) {
        if (!is_telling(profile, function))
            continue;
        const uintptr_t file = (uintptr_t)short_file(scripts, function->file);
        if (map_find(&scripts->newest_files, file))
            continue;
        struct map_entry *const entry = map_insert(&ballots, file);
        struct ballot *const ballot = entry->pointer =
            entry->pointer ?: memory_zeroed(1, sizeof *ballot);
        const char *const home =
            map_pointer(&scripts->newest_homes,
                        (uintptr_t)string_pool_intern(&scripts->strings, function->name));
        if (!ballot->heir && home && !map_find(&own_files, (uintptr_t)home))
            ballot->heir = home;
        ballot->votes += home && home == ballot->heir;
        ballot->functions++;
    }
    map_for_each (entry, &ballots) {
        AUTO_FREE struct ballot *ballot = entry->pointer;
        if (2 * ballot->votes >= ballot->functions)
            map_insert(&scripts->renamed, entry->key)->pointer = (void *)ballot->heir;
    }
}

const char *stable_scripts_file(struct stable_scripts *scripts, const char *path)
{
    const char *const file = short_file(scripts, path);
    return map_pointer(&scripts->renamed, (uintptr_t)file) ?: file;
}

const char *stable_scripts_name(const char *name)
{
    if (text_starts_with(name, "(anonymous "))
        return "(anonymous)";
    return text_starts_with(name, "(top level ") ? "(top level)" : name;
}

void stable_scripts_deinit(struct stable_scripts *scripts)
{
    string_pool_deinit(&scripts->strings);
    map_deinit(&scripts->newest_files);
    map_deinit(&scripts->newest_homes);
    map_deinit(&scripts->renamed);
}
