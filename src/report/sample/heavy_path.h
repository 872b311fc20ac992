/* The call path with the most samples, in a few lines. */
#pragma once

#include "profile/function_tree.h"

#include <stdio.h>

/* The width that the lines of a first screen keep to. */
enum { SCREEN_WIDTH = 100 };

/* `counts` has the samples that end at each node. Writes nothing if the path would name fewer than
 * two functions. */
void heavy_path_write(const struct function_tree *tree, const int64_t *counts, FILE *stream);
