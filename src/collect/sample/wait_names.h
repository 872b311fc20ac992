/* Gives every object that was waited for its name, once the run is over. */
#pragma once

#include "collect/sample/futex_kinds.h"

/* `task_names` has the name that each thread ended with, by its id in the profile. */
void wait_names_assign(struct wait_objects *objects, struct symbolizer *symbolizer,
                       const struct map *task_names);
