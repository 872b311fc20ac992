/* Split DWARF: the linked file has only a skeleton of each unit, with its lines. The rest stands in
 * the unit's .dwo file, or in a package, IMAGE.dwp, that holds them all. */
#pragma once

#include "image/dwarf/unit.h"
#include "image/image.h"

struct split_file {
    struct elf_file *elf; /* NULL if there is none */
    struct dwarf_file dwarf;
};

struct split_unit {
    struct split_file own; /* unused if the unit is in the package */
    struct dwarf_unit unit;
};

void split_package_init(struct split_file *package, const struct image *image);
void split_file_deinit(struct split_file *file);

/* NULL if `skeleton` is a whole unit, or if its other part is missing or of another build. */
struct split_unit *split_unit_open(const struct image *image, struct split_file *package,
                                   const struct dwarf_unit *skeleton);
void split_unit_destroy(struct split_unit *split);
