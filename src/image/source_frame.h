/* A function, or an inlined call, and the place in its source. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct source_frame {
    const char *name; /* the linkage name where there is one; NULL if DWARF has none */
    const char *file; /* NULL if unknown */
    uint32_t line, start_line;
};

struct source_frames {
    struct source_frame *items;
    size_t count, capacity;
};
