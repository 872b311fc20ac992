/* Tells the code that a program's authors wrote from what every program is made of. */
#pragma once

#include "profile/function_tree.h"

/* Whether the file name, without its directory, is that of a part of the C or C++ runtime. */
bool own_code_is_runtime(const char *image_name);
/* Whether the source file came with the system or the compiler. */
bool own_code_is_system_source(const char *path);
/* False for the kernel, for a language's runtime and standard library, also where those are inlined
 * or linked statically, and for markers. */
bool own_code_has(const struct named_function *function);
/* Whether it is known only by its place, as `???` and `python3+0x1f0` are. */
bool own_code_is_nameless(const struct named_function *function);
/* For each node, the nearest one at or above it that is own code, or 0. One with a name is taken
 * before a nearer one without. The caller frees it. */
NEVER_NULL uint32_t *own_code_nearest(const struct function_tree *tree);
