/* The frames of Python, Java and JavaScript in a profile. Their locations have a line and no
 * address, and their mapping stands for the runtime: it is generated code, with a name such as
 * "[python]". Names like `main` or `<module>` recur in many files, so where a native function is
 * known by its image, one of these is known by its file. */
#pragma once

#include "profile/profile.h"

/* Where the target's scripts may be found. All repeat. */
#define PROPERTY_SCRIPT_PREFIX "script_"
#define PROPERTY_SCRIPT_USER "script_user"           /* "UID GID": of a process that ran some */
#define PROPERTY_SCRIPT_DIRECTORY "script_directory" /* for relative paths */
#define PROPERTY_SCRIPT_ROOT "script_root" /* "PID START": a process that has its own root */

#define GENERATED_CODE_IMAGE "[jit]"

bool scripts_is_mapping(const struct profile_mapping *mapping);
bool scripts_are_in(const struct profile *profile);

static inline bool scripts_is_location(const struct profile *profile,
                                       const struct profile_location *location)
{
    return !location->address && location->line_count &&
           scripts_is_mapping(&profile->mappings.items[location->mapping]);
}

/* The end of a path by which people know the file: `cart.py`, but `json/__init__.py`. */
const char *scripts_short_file(const char *path);
/* The end of `path` that has one more directory than `end`, or all of it. */
const char *scripts_longer_end(const char *path, const char *end);
/* Turns `files`, whose keys are interned paths, into a map to their shortest unique ends. */
void scripts_shorten_files(struct map *files, struct string_pool *pool);
/* For each of the profile's functions, what reports show as its image, in `pool`; NULL for a native
 * one. It is the shortest end of its path that no other file has, and also its first line if the
 * file has namesakes of it. The caller frees the array. */
NEVER_NULL const char **scripts_name_images(const struct profile *profile,
                                            struct string_pool *pool);

/* Whether the file is the native part of one of the runtimes. */
bool scripts_is_runtime_image(const char *path);
/* Whether the function came with its runtime: the standard library, or the runtime's native code.
 */
bool scripts_came_with_runtime(const struct profile *profile,
                               const struct profile_function *function);
