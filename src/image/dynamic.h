/* What the dynamic loader reads in a native image: relocations, imports and exports. */
#pragma once

#include "base/map.h"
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
    bool is_data;
    bool has_address_in_plt; /* as a fixed-address program needs if it takes the address */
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
/* The same for other objects' symbols whose address data holds; `slot` is then that place. */
void image_stored_imports(struct image *image, struct import_list *out);
void image_exports(struct image *image, struct export_list *out);
/* The file address of what the image defines and exports under that name, or 0. It uses the
 * loader's hash table, and so reads next to nothing. */
uint64_t image_find_export(struct image *image, const char *name);
/* Maps each place in the image's data that holds an address of its code, or of the code's end, to
 * that address. Without relocations to tell, as in a fixed-address executable, any word counts. */
void image_stored_addresses(struct image *image, struct map *out);

/* Whether the loader writes to the code itself. */
bool image_has_text_relocations(struct image *image);
bool image_needs_library(struct image *image, const char *name);
/* The file address at which the loader stores a pointer to its `struct r_debug`, or 0. */
uint64_t image_debug_slot(struct image *image);
