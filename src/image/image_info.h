/* What the headers of an ELF file say of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct image_segment {
    uint64_t address, memory_size;
    uint64_t file_offset, file_size;
    bool is_executable, is_writable;
};

struct image_info {
    const char *path;          /* as the target knows it */
    const char *name;          /* the base name */
    const char *soname;        /* or "" */
    const char *interpreter;   /* or "" */
    const char *build_id;      /* lower-case hex, or "" */
    uint64_t build_id_address; /* where its bytes are loaded; 0 if they are not */
    uint64_t entry;
    uint64_t start, end;            /* of all loaded segments; `start` is page-aligned */
    uint64_t text_start, text_size; /* spans the executable ones */
    int64_t modified;               /* seconds since 1970 */
    bool is_position_independent;
    bool is_executable;                   /* a program, not a library */
    bool is_native;                       /* of profkit's own class and machine */
    const struct image_segment *segments; /* the loaded ones, rising */
    size_t segment_count;
};
