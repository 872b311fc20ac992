/* What the files of image/ share about an image. Nothing outside the folder includes this. */
#pragma once

#include "base/arena.h"
#include "image/elf_file.h"
#include "image/image_info.h"

#include <elfutils/libdw.h>
#include <sys/stat.h>
#include <unistd.h>

struct image {
    size_t references;
    struct image_info info;
    struct elf_file *file;
    struct stat status; /* of the file when it was opened; zeroes if there was none */
    const char *root;   /* NULL if the target sees the files that profkit sees */
    bool is_preserved;
    char content_hash[17];
    VECTOR(struct image_segment) segments;
    struct arena arena;

    bool has_sought_debug_files;
    struct elf_file *debug_file;
    struct elf_file *shared_debug_file; /* what dwz moved out of the DWARF */
    const char *rejected_debug_file;    /* the path of one that is damaged or of another build */

    bool has_tried_libdw;
    Dwarf *dwarf, *shared_dwarf;

    struct symbol_tables *symbols; /* these two are made on demand and freed by image_trim */
    struct source_tables *source;
};

static inline uint64_t page_start(uint64_t address)
{
    return address & ~((uint64_t)getpagesize() - 1);
}

void symbol_tables_destroy(struct symbol_tables *tables);
void source_tables_destroy(struct source_tables *tables);

/* The separate debug file, or NULL. */
struct elf_file *image_debug_file(struct image *image);
/* The image or its debug file, whichever has DWARF; else NULL. */
struct elf_file *image_dwarf_file(struct image *image);
/* Opens an ELF file by its path in the target's root, or else in profkit's. NULL on failure. */
struct elf_file *image_open_beside(const struct image *image, const char *path);
/* The symbols that are packed in .gnu_debugdata, for the caller to destroy; or NULL. */
struct elf_file *image_unpack_mini_debug_info(const struct image *image);
