/* Where an image's code lies, and what its exception tables say about it. */
#pragma once

#include "image/dynamic.h"

struct code_area {
    uint64_t address, size;
    const uint8_t *bytes;
    bool is_plt;
};

struct code_area_list {
    struct code_area *items;
    size_t count, capacity;
};

/* Appends the executable sections, rising and without overlap; lacking those, the segments. */
void image_code_areas(struct image *image, struct code_area_list *out);

/* Appends the addresses at which an exception may enter code, and the starts of the unwind ranges
 * that begin with a frame already built: these are parts split off a function. */
void image_unwind_entries(struct image *image, struct address_list *landing_pads,
                          struct address_list *continuations);

/* Whether the image is marked as fit for a shadow stack, which the loader may then turn on. */
bool image_allows_shadow_stack(struct image *image);
