/* Stable names for the files of Python, Java and JavaScript. Two versions of a program lie in
 * different directories, so only the end of a path counts, and a file that was renamed is known by
 * its functions. */
#pragma once

#include "profile/profile.h"

/* All zeroes is a valid start. Keys and values are interned texts. */
struct stable_scripts {
    struct string_pool strings;
    bool has_newest;
    struct map newest_files;
    struct map newest_homes; /* a function's name -> its file, or NULL if it has several */
    struct map renamed;      /* a file of the profile that is being read -> one of the newest */
};

/* Call it for every profile, the newest first. */
void stable_scripts_learn(struct stable_scripts *scripts, const struct profile *profile);
/* Call it before `stable_scripts_file` is asked about that profile. */
void stable_scripts_begin(struct stable_scripts *scripts, const struct profile *profile);
const char *stable_scripts_file(struct stable_scripts *scripts, const char *path);
/* Without the file and line that stand in the name of a nameless function. */
const char *stable_scripts_name(const char *name);
void stable_scripts_deinit(struct stable_scripts *scripts);
