/* The records of .eh_frame, one for each function. Stripping never removes them. */
#pragma once

#include "image/elf_file.h"

/* Bytes that hold DWARF's encoded pointers, some of which are relative to their own address. */
struct encoded_area {
    struct cursor bytes;
    uint64_t address;
    size_t word_size;
};

/* `cursor` is somewhere in `area`. */
uint64_t encoded_pointer_read(const struct encoded_area *area, struct cursor *cursor,
                              uint8_t encoding);

/* What the records under one common record share. */
struct frame_format {
    uint8_t address_encoding, handlers_encoding;
    bool has_augmentation;
};

struct frame_table {
    struct encoded_area area;
    struct cursor unread;
    uint64_t format_offset; /* of the common record that `format` is from */
    struct frame_format format;
};

struct frame_record {
    uint64_t start, size;
    uint64_t handlers;   /* the address of its exception table (LSDA), or 0 */
    struct cursor rules; /* its call frame instructions */
    uint64_t offset;     /* of the record in the table */
};

struct frame_table frame_table_open(const struct elf_file *file);
/* Skips damaged records. False at the end. */
bool frame_table_next(struct frame_table *table, struct frame_record *out);
