/* The names of the kernel's code, from /proc/kallsyms.
 *
 * The kernel takes tens of milliseconds to print that list. Its own code cannot move until the next
 * boot, so that part is kept in the user's cache directory; the list is read again only for
 * addresses in modules and BPF programs, which come and go. */
#pragma once

#include "base/vector.h"
#include "image/file_map.h"
#include "image/symbols.h"

/* Offsets are into the names; 0 is "". A symbol without a name ends the one before it. */
struct kernel_symbol {
    uint64_t address;
    uint32_t name, module;
};

/* All zeroes is an empty table. */
struct kernel_symbols {
    const struct kernel_symbol *items; /* rising */
    size_t count;
    const char *names;
    size_t names_size;
    uint64_t text_start, text_end; /* of the kernel itself; 0 if its addresses are hidden */
    struct file_map storage;       /* the form in which it is cached */
};

/* Returns true if the table is from the cache, and so holds only from `text_start` to `text_end`.
 * Both may run on any thread. */
bool kernel_symbols_load(struct kernel_symbols *symbols);
void kernel_symbols_load_all(struct kernel_symbols *symbols);
/* Reads a list in the form of /proc/kallsyms, which it changes. */
void kernel_symbols_parse(struct kernel_symbols *symbols, char *text);
/* `*module` gets "" for the kernel itself. */
bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                         struct image_symbol *out, const char **module);
/* From the first symbol of `module` to the end of its last. */
void kernel_symbols_module_range(const struct kernel_symbols *symbols, const char *module,
                                 uint64_t *start, uint64_t *end);
void kernel_symbols_deinit(struct kernel_symbols *symbols);

/* Of a module, or of the kernel for "". The caller frees it; "" if it is unknown. */
char *kernel_build_id(const char *module);
