/* An image's functions and variables, from its own tables, its debug file and its unwind table. */
#pragma once

#include "image/demangle.h"
#include "image/image.h"
#include "image/symbol.h"

struct image_symbols {
    const struct image_symbol *items; /* rising by address; of aliases, the best-known name first */
    size_t count;
};

/* Every named function, aliases included. One written in assembly may have no size. */
struct image_symbols image_functions(struct image *image);
struct image_symbols image_variables(struct image *image);
/* Their addresses are offsets into the image's thread-local block. */
struct image_symbols image_thread_variables(struct image *image);
/* The ranges that the unwind table describes, none with a name. */
struct image_symbols image_unwind_ranges(struct image *image);

/* The function or PLT entry (`puts@plt`) that holds `address`: never just the nearest one. */
bool image_function_at(struct image *image, uint64_t address, struct image_symbol *out);
/* The same for a caller that a target may be waiting for. Of a large table, whose reading takes a
 * tenth of a second, it reads only the part around the address if that has the answer. */
bool image_function_promptly(struct image *image, uint64_t address, struct image_symbol *out);
bool image_variable_at(struct image *image, uint64_t address, struct image_symbol *out);
/* It searches the file each time, which for one name is quicker than reading the table. */
bool image_variable_named(struct image *image, const char *name, struct image_symbol *out);
/* A word that the loader fills in for a symbol (`puts@got`). */
bool image_slot_at(struct image *image, uint64_t address, struct image_symbol *out);
/* Reads now all that image_function_at may need, so that the file can no longer affect it. */
void image_load_functions(struct image *image);

/* The name to show: demangled, or IMAGE+0xSTART. The caller frees it. */
char *image_symbol_display_name(const struct image *image, const struct image_symbol *symbol);
