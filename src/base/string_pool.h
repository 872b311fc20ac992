/* Interned strings: equal text gives the same pointer, valid until the pool goes.
 * All zeroes is an empty pool. */
#pragma once

#include "base/arena.h"
#include "base/id_table.h"
#include "base/vector.h"

struct string_pool {
    struct arena text;
    VECTOR(const char *) strings; /* in order of first use */
    struct id_table index;
};

/* NULL is taken as "". */
const char *string_pool_intern(struct string_pool *pool, const char *text);
/* Takes `length` bytes, or those before a NUL among them. */
const char *string_pool_intern_bytes(struct string_pool *pool, const char *text, size_t length);
void string_pool_deinit(struct string_pool *pool);
