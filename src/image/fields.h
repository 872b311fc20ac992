/* Names the part of a global or thread-local variable that holds a byte, from DWARF's types. */
#pragma once

#include "base/memory.h"
#include "image/image.h"

struct field_query {
    uint64_t variable; /* its file address, or its offset in the thread-local block */
    bool is_thread_local;
    uint64_t offset; /* of the byte, in the variable */
    /* In a long array, elements smaller than this are not told apart: their index is `*`. */
    uint64_t resolution;
};

struct field_index;

/* Units are read as queries need them. The image is retained, and must not be trimmed. */
NEVER_NULL struct field_index *field_index_create(struct image *image);
void field_index_destroy(struct field_index *index);

/* What follows the variable's name, as "[3].key". It is "" for a scalar, or if DWARF does not
 * tell. The caller frees it. */
NEVER_NULL char *field_index_path(struct field_index *index, const struct field_query *query);
