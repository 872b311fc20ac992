#pragma once

#include "image/image.h"

/* The instruction as objdump shows it, with the name of what it refers to, escaped. NULL if there
 * is no valid one. The caller frees it. */
char *instruction_text(struct image *image, uint64_t address);
