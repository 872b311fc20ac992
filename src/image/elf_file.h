/* The headers of a little-endian ELF file of either class, checked against its size and copied, so
 * that they stay consistent if the file changes. Images and debug files are both built on it. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "image/file_map.h"

#include <libelf.h>

enum { BUILD_ID_MAX_SIZE = 64, BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX_SIZE + 1 };

struct elf_section {
    const char *name;
    const uint8_t *bytes; /* NULL if it has none in the file */
    uint64_t address, size, flags;
    uint32_t type, link;
};

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_file {
    struct file_map map;
    size_t word_size; /* 4 or 8 */
    uint16_t type, machine;
    uint64_t entry;
    VECTOR(struct elf_segment) segments;
    VECTOR(struct elf_section) sections;
    char *section_names;
    char build_id[BUILD_ID_TEXT_SIZE];
    uint64_t build_id_address;
    uint64_t
        load_bias;     /* if the bytes come from a process, whose loader has moved some addresses */
    bool is_cut_short; /* its headers promise more bytes than it has */
    size_t head_size;  /* the first bytes, and their hash, tell whether it has been rewritten */
    uint64_t head_hash;
    Elf *elf; /* made on first use */
};

/* `path` is only for messages. `bytes` is from malloc and is taken over, even on failure. */
MUST_USE struct error *elf_file_open(int fd, const char *path, struct elf_file **out);
MUST_USE struct error *elf_file_adopt(void *bytes, size_t size, const char *path,
                                      struct elf_file **out);
void elf_file_destroy(struct elf_file *file);

/* NULL if absent, or if `file` is NULL. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);
/* From `address` to the end of what its loaded segment has in the file; empty if there is none. */
struct cursor elf_file_loaded(const struct elf_file *file, uint64_t address);
/* The value of the first dynamic entry with this tag, or 0. */
uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag);
/* False once the file has been truncated or overwritten. */
bool elf_file_is_intact(const struct elf_file *file);
Elf *elf_file_libelf(struct elf_file *file);
void elf_file_shed(const struct elf_file *file);

/* Empty for NULL, and for a section without bytes. */
static inline struct cursor elf_section_cursor(const struct elf_section *section)
{
    return section && section->bytes ? cursor_over(section->bytes, section->size)
                                     : cursor_over(NULL, 0);
}

/* Writes the GNU build id among these notes in hex, and returns its bytes; NULL if there is none.
 */
const uint8_t *elf_notes_build_id(struct cursor notes, uint64_t alignment,
                                  char out[BUILD_ID_TEXT_SIZE]);
/* Writes "" for an id that is too long. */
void build_id_format(const uint8_t *bytes, size_t size, char out[BUILD_ID_TEXT_SIZE]);
