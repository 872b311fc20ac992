/* Names that stay the same from one build to the next, for comparing profiles. */
#pragma once

#include "profile/diff/stable_scripts.h"
#include "profile/function_tree.h"

/* All the unnamed functions of an image that was rebuilt: their addresses have moved. */
#define UNNAMED_CODE "[unnamed code]"

/* All zeroes is a valid start. */
struct stable_names {
    const char *program;     /* the name that every profile's own executable gets */
    const char *own_program; /* its name in the profile that is being read */
    struct string_pool strings;
    struct map builds; /* an image's stable name -> its build, or NULL if it has several */
    struct stable_scripts scripts;
};

/* Call it for every profile before the first renaming, the newest first. */
void stable_names_learn(struct stable_names *names, const struct profile *profile);
/* Adds the profile to the tree under stable names. */
void stable_names_add(struct stable_names *names, struct function_tree *tree,
                      const struct profile *profile);
void stable_names_deinit(struct stable_names *names);

/* The length of `name` without what compilers append to a function's clones. */
size_t stable_name_length(const char *name);
