/* A debug section, compressed or not, of which only the parts that are read take memory.
 *
 * A compressed section of ordinary size is inflated whole on first use, by libdeflate, which is the
 * fastest way. A larger one is inflated in chunks by zlib, whose state at the start of each chunk
 * is kept so that the chunk can be dropped and made again. zstd has no such state to keep. */
#pragma once

#include "image/elf_file.h"

enum { DEBUG_SECTION_WHOLE_LIMIT = 64 << 20 };

struct debug_section {
    const struct elf_file *file;
    const uint8_t *bytes;
    uint64_t size; /* 0 if it is absent or damaged */
    struct cursor packed;
    uint8_t *inflated; /* NULL until it is read */
    uint64_t inflated_size;
    bool is_zstd, is_chunked;
    struct section_chunk *chunks;
};

/* `name` is as ".debug_info". Above `whole_limit` bytes a section is inflated in chunks. */
void debug_section_init(struct debug_section *section, const struct elf_file *file,
                        const char *name, uint64_t whole_limit);
void debug_section_deinit(struct debug_section *section);

/* At most `size` bytes from `offset`. What these two return is valid until the section is shed. */
struct cursor debug_section_read(struct debug_section *section, uint64_t offset, uint64_t size);
/* NULL if there is no string there. */
const char *debug_section_string(struct debug_section *section, uint64_t offset);
/* Gives back the memory that is cheap to fill again. */
void debug_section_shed(struct debug_section *section);
