/* Source lines and inlined calls, from DWARF in the image or in its debug file. */
#pragma once

#include "image/image.h"

#include <elfutils/libdw.h>

struct source_frame {
    const char *name; /* the linkage name where there is one; NULL if DWARF has none */
    const char *file; /* NULL if unknown */
    uint32_t line, start_line;
};

/* The frames at `address`: the innermost inlined call first, the real function last. Returns their
 * number, 0 without debug information. `*out` is valid until the next call on this image. */
size_t image_source_frames(struct image *image, uint64_t address, const struct source_frame **out);

/* A key for the compilation unit that holds `address`. Units are decoded whole and only a few are
 * kept, so many addresses are best looked up in the order of their keys. */
uint64_t image_source_unit(struct image *image, uint64_t address);
/* Frees what the two calls above have loaded. */
void image_source_trim(struct image *image);

/* Whether the image or its debug file has a section such as ".debug_frame". This is cheap. */
bool image_has_debug_section(struct image *image, const char *name);
/* NULL if the image has no debug information. This is dear: libdw inflates every section. */
Dwarf *image_dwarf(struct image *image);
/* The separate debug file, or NULL. */
Elf *image_debug_elf(struct image *image);
