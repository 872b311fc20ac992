/* Makes the code map of an image. */
#pragma once

#include "probe/survey/code_map.h"

#define CODE_MAP_LARGEST_TEXT (UINT64_C(1) << 30)

/* The image is native, has at most CODE_MAP_LARGEST_TEXT of code, and outlives the map. */
struct code_map *code_map_create(struct image *image);
void code_map_destroy(struct code_map *map);
