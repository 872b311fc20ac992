/* Source lines and inlined calls, from DWARF in the image or in its debug file. */
#pragma once

#include "image/image.h"
#include "image/source_frame.h"

/* The frames at `address`: the innermost inlined call first, the real function last. Returns their
 * number, 0 without debug information. `*out` is valid until the next call on this image. */
size_t image_source_frames(struct image *image, uint64_t address, const struct source_frame **out);

/* A key for the compilation unit that holds `address`. Units are decoded whole and only a few are
 * kept, so many addresses are best looked up in the order of their keys. */
uint64_t image_source_unit(struct image *image, uint64_t address);
/* Frees what the two calls above have loaded. */
void image_source_trim(struct image *image);
