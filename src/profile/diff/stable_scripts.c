#include "profile/diff/stable_scripts.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/scripts.h"

enum { MOST_DIRECTORIES = 8 }; /* that are compared, above a file */

/* The paths that have no partner yet, as keys. */
struct unpaired {
    struct map own, known;
};

struct ballot {
    uintptr_t heir;
    size_t votes, functions;
};

static void unpaired_deinit(struct unpaired *unpaired)
{
    map_deinit(&unpaired->own);
    map_deinit(&unpaired->known);
}

static uintptr_t intern(struct stable_scripts *scripts, const char *text)
{
    return (uintptr_t)string_pool_intern(&scripts->strings, text);
}

static bool has_script_file(const struct profile *profile, const struct profile_function *function)
{
    return *function->file && scripts_is_mapping(&profile->mappings.items[function->mapping]);
}

/* Every file has a `<module>` or an `(anonymous)`. */
static bool is_telling(const struct profile *profile, const struct profile_function *function)
{
    return has_script_file(profile, function) && !strchr("<(", *function->name);
}

static void pair(struct stable_scripts *scripts, struct unpaired *left, uintptr_t own,
                 uintptr_t known)
{
    map_insert(&scripts->pairs, own)->value = known;
    map_remove(&left->own, own);
    map_remove(&left->known, known);
}

/* A hash of each path's end -> the path, or 0 if several have that end. */
static struct map index_ends(const struct map *paths, size_t directories, bool with_depth)
{
    struct map ends = {0};
    map_for_each (entry, paths) {
        const char *const path = (const char *)entry->key;
        const char *end = scripts_short_file(path);
        for (size_t i = 0; i < directories; i++)
            end = scripts_longer_end(path, end);
        uint64_t depth = 0;
        for (const char *at = path; with_depth && at < end; at++)
            depth += *at == '/';
        const uint64_t key = hash_combine(hash_bytes(end, strlen(end)), depth) >> 1;
        const bool is_shared = map_find(&ends, key);
        map_insert(&ends, key)->value = is_shared ? 0 : entry->key;
    }
    return ends;
}

static void pair_by_ends(struct stable_scripts *scripts, struct unpaired *left, size_t directories,
                         bool with_depth)
{
    CLEANUP(map_deinit) struct map own = index_ends(&left->own, directories, with_depth);
    CLEANUP(map_deinit) struct map known = index_ends(&left->known, directories, with_depth);
    map_for_each (end, &own) {
        const struct map_entry *const partner = map_find(&known, end->key);
        if (end->value && partner && partner->value)
            pair(scripts, left, end->value, partner->value);
    }
}

/* A file became the one that has at least half of its functions. */
static void pair_by_functions(struct stable_scripts *scripts, struct unpaired *left,
                              const struct profile *profile)
{
    CLEANUP(map_deinit) struct map ballots = {0};
    AUTO_VECTOR(uintptr_t) files = {0}; /* in an order that does not depend on addresses */
    vector_for_each (function, &profile->functions) {
        const uintptr_t file = is_telling(profile, function) ? intern(scripts, function->file) : 0;
        if (!map_find(&left->own, file))
            continue;
        if (!map_find(&ballots, file)) {
            map_insert(&ballots, file)->pointer = memory_zeroed(1, sizeof(struct ballot));
            vector_push(&files, file);
        }
        struct ballot *const ballot = map_pointer(&ballots, file);
        const uintptr_t home =
            (uintptr_t)map_pointer(&scripts->homes, intern(scripts, function->name));
        if (!ballot->heir && map_find(&left->known, home))
            ballot->heir = home;
        ballot->votes += home && home == ballot->heir;
        ballot->functions++;
    }
    vector_for_each (file, &files) {
        AUTO_FREE struct ballot *ballot = map_pointer(&ballots, *file);
        if (2 * ballot->votes >= ballot->functions && map_find(&left->known, ballot->heir))
            pair(scripts, left, *file, ballot->heir);
    }
}

/* Fills `pairs`. A path without a partner stands for itself. */
static void pair_files(struct stable_scripts *scripts, const struct profile *profile)
{
    CLEANUP(unpaired_deinit) struct unpaired left = {.known = map_copy(&scripts->files)};
    map_deinit(&scripts->pairs);
    vector_for_each (function, &profile->functions) {
        const uintptr_t file =
            has_script_file(profile, function) ? intern(scripts, function->file) : 0;
        if (map_find(&scripts->files, file))
            pair(scripts, &left, file, file);
        else if (file)
            map_insert(&left.own, file);
    }
    for (size_t directories = MOST_DIRECTORIES + 1; left.own.count && directories-- > 0;) {
        pair_by_ends(scripts, &left, directories, true);
        pair_by_ends(scripts, &left, directories, false);
    }
    pair_by_functions(scripts, &left, profile);
    map_for_each (entry, &left.own)
        map_insert(&scripts->pairs, entry->key)->value = entry->key;
}

void stable_scripts_learn(struct stable_scripts *scripts, const struct profile *profile)
{
    pair_files(scripts, profile);
    map_for_each (entry, &scripts->pairs)
        map_insert(&scripts->files, entry->value);
    vector_for_each (function, &profile->functions) {
        if (!is_telling(profile, function))
            continue;
        const uintptr_t name = intern(scripts, function->name);
        const uint64_t file = map_find(&scripts->pairs, intern(scripts, function->file))->value;
        const struct map_entry *const known = map_find(&scripts->homes, name);
        const uint64_t home = !known || known->value == file ? file : 0;
        map_insert(&scripts->homes, name)->value = home;
    }
}

void stable_scripts_begin(struct stable_scripts *scripts, const struct profile *profile)
{
    if (!scripts->has_names)
        scripts_shorten_files(&scripts->files, &scripts->strings);
    scripts->has_names = true;
    pair_files(scripts, profile);
}

const char *stable_scripts_file(struct stable_scripts *scripts, const char *path)
{
    const char *const own = string_pool_intern(&scripts->strings, path);
    const void *const newest = map_pointer(&scripts->pairs, (uintptr_t)own);
    return map_pointer(&scripts->files, (uintptr_t)newest) ?: own;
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
    map_deinit(&scripts->files);
    map_deinit(&scripts->homes);
    map_deinit(&scripts->pairs);
}
