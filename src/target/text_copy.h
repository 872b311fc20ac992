/* Some programs move their code to anonymous memory, at the same address, to get huge pages. */
#pragma once

#include "image/image.h"
#include "target/proc.h"

/* Whether `mapping` lies where the image, loaded at `bias`, has code, and holds no other code.
 * Memory that is blank, or cannot be read, holds none. The common part is `*start` to `*end`. */
bool text_copy_find(const struct image *image, uint64_t bias, pid_t pid,
                    const struct proc_mapping *mapping, uint64_t *start, uint64_t *end);
