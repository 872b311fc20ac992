/* The entries of a procedure linkage table, as GNU ld, gold, lld and mold write them. */
#pragma once

#include "base/cursor.h"

struct plt_stub {
    bool is_lazy_half; /* it only calls the loader, and has an index in place of a slot */
    uint64_t slot;     /* the address that it jumps through */
    uint32_t index;    /* of its relocation among the table's */
};

/* Whether `code`, which stands at `address`, begins like an entry. */
bool plt_stub_decode(struct cursor code, uint64_t address, struct plt_stub *out);
