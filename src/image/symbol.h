/* A named or bounded piece of code or data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct image_symbol {
    uint64_t address, size;
    const char *name; /* as linked, without a version; NULL if only the unwind table knows it */
    bool is_local, is_indirect; /* the second: an IFUNC resolver */
    bool is_outdated;           /* of a version that new programs do not link to */
};
