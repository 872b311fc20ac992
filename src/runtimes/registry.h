/* The runtimes that profkit knows. */
#pragma once

#include "runtimes/runtime.h"

/* NULL if the file holds none. */
const struct runtime_class *runtime_find_class(struct image *image);
