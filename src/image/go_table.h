/* Go's own table of functions, lines and inlined calls (.gopclntab), as Go 1.18 and later write it.
 * The runtime needs it, so it survives stripping. */
#pragma once

#include "image/source_frame.h"
#include "image/symbol_reader.h"

struct go_table {
    uint64_t function_count, text_start;
    bool has_start_lines; /* since Go 1.20 */
    uint8_t instruction_size;
    struct cursor names, unit_files, file_names, value_tables, functions;
    struct cursor function_data; /* holds the trees of inlined calls; empty if it was not found */
};

/* False if the file has no such table. */
bool go_table_init(struct go_table *table, const struct elf_file *file);
void go_table_functions(const struct go_table *table, struct arena *names, struct symbol_list *out);
/* Appends as image_source_frames does. The strings are the file's own bytes. */
void go_table_frames(const struct go_table *table, uint64_t address, struct source_frames *out);
