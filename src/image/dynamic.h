/* What the dynamic loader reads in a native image: relocations, imports and exports. */
#pragma once

#include "base/vector.h"
#include "image/image.h"

struct address_list {
    uint64_t *items;
    size_t count, capacity;
};

/* A slot that the loader fills with the address of a symbol. */
struct image_import {
    uint64_t slot;
    const char *name;
    const char *version; /* "" if any will do */
};

struct import_list {
    struct image_import *items;
    size_t count, capacity;
};

struct image_export {
    const char *name;
    const char *version; /* "" if it has none */
};

struct export_list {
    struct image_export *items;
    size_t count, capacity;
};

/* Each appends to `out`. */
void image_imports(struct image *image, struct import_list *out);
void image_exports(struct image *image, struct export_list *out);
/* The addresses that the image's data holds. Without relocations to tell, which is the case in a
 * fixed-address executable, that is every word that falls among its code. */
void image_stored_addresses(struct image *image, struct address_list *out);

/* Whether the loader writes to the code itself. */
bool image_has_text_relocations(struct image *image);
bool image_needs_library(struct image *image, const char *name);
/* The file address at which the loader stores a pointer to its `struct r_debug`, or 0. */
uint64_t image_debug_slot(struct image *image);
