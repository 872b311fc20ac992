/* An image's call frame information, from .eh_frame or else .debug_frame. */
#pragma once

#include "image/cfi_row.h"
#include "image/image.h"

struct cfi_reader {
    struct image *image;
    Dwarf_CFI *eh_frame, *debug_frame;
    bool debug_frame_was_sought;
    Dwarf_Frame *frame; /* behind the latest row */
};

void cfi_reader_init(struct cfi_reader *reader, struct image *image);
void cfi_reader_deinit(struct cfi_reader *reader);
/* Fills in the first `register_count` registers. The row is valid until the next call. */
bool cfi_reader_row(struct cfi_reader *reader, uint64_t address, unsigned register_count,
                    struct cfi_row *out);
