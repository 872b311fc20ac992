/* One unit's table of source lines. */
#pragma once

#include "base/arena.h"
#include "image/dwarf/unit.h"

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_file {
    struct dwarf_value name;
    uint64_t directory;
    const char *path; /* made on first use */
};

struct line_sequence {
    size_t first_row, row_count;
};

/* All zeroes is an empty table. */
struct line_table {
    VECTOR(struct line_file) directories, files;
    VECTOR(struct line_row) rows;
    VECTOR(struct line_sequence) sequences;
    struct range_index index; /* of sequences */
    struct arena paths;
};

void line_table_init(struct line_table *table, const struct dwarf_unit *unit);
void line_table_deinit(struct line_table *table);
/* NULL if no row covers `address`. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);
/* The path of a file by its number, or NULL. */
const char *line_table_path(struct line_table *table, const struct dwarf_unit *unit,
                            uint64_t number);
