/* Stable names for the files of Python, Java and JavaScript. Two versions of a program lie in
 * different directories, so files are paired by the ends of their paths, and one that was renamed
 * by its functions. Two files of one profile are never taken for the same. */
#pragma once

#include "profile/profile.h"

/* All zeroes is a valid start. Keys and values are interned texts. */
struct stable_scripts {
    struct string_pool strings;
    struct map files; /* the newest path of each file of any profile -> its short name */
    struct map homes; /* a function's name -> its file, or NULL if it has several */
    struct map pairs; /* a path in the profile that is being read -> its key in `files` */
    bool has_names;
};

/* Call it for every profile, the newest first. */
void stable_scripts_learn(struct stable_scripts *scripts, const struct profile *profile);
/* Call it before `stable_scripts_file` is asked about that profile. */
void stable_scripts_begin(struct stable_scripts *scripts, const struct profile *profile);
const char *stable_scripts_file(struct stable_scripts *scripts, const char *path);
/* Without the file and line that stand in the name of a nameless function. */
const char *stable_scripts_name(const char *name);
void stable_scripts_deinit(struct stable_scripts *scripts);
