/* Gives the unwinder an image's tables. A rule that is not yet known is worked out through these,
 * which may load symbols and search for a debug file. */
#pragma once

#include "image/cfi.h"
#include "unwind/rules.h"

struct image_rules {
    struct rule_table *table;
    struct cfi_reader cfi;
};

/* The image must outlive them. */
struct image_rules *image_rules_create(struct image *image);
void image_rules_destroy(struct image_rules *rules);
