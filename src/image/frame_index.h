/* The sorted index by which code in a process finds a function's record in .eh_frame. */
#pragma once

#include "base/vector.h"
#include "image/image.h"

/* Distances from the index's `base`, as .eh_frame_hdr has them. */
struct frame_index_entry {
    int32_t start, record;
};

struct frame_index {
    uint64_t base, count;
    uint64_t
        address; /* of the entries in the image; 0 if it has none, as a static program has not */
    VECTOR(struct frame_index_entry) built; /* they are then here, for the caller to free */
};

struct frame_index image_frame_index(struct image *image);
