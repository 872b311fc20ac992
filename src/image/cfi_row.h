/* One row of an unwind table. */
#pragma once

#include "base/arena.h"

#include <elfutils/libdw.h>

enum { CFI_MOST_REGISTERS = 33 };

struct cfi_expression {
    const Dwarf_Op *operations;
    size_t count;
};

enum cfi_recovery {
    CFI_UNDEFINED,
    CFI_UNCHANGED,
    CFI_AT_OFFSET,  /* saved at the CFA plus `offset` */
    CFI_EXPRESSION, /* gives its address, or its value if it ends in DW_OP_stack_value */
};

struct cfi_register {
    enum cfi_recovery recovery;
    int64_t offset;
    struct cfi_expression expression;
};

/* How to get the caller's registers at one address. */
struct cfi_row {
    struct cfi_expression cfa; /* DW_OP_bregx alone for a register plus an offset */
    bool is_signal_frame;
    unsigned return_register;
    struct cfi_register registers[CFI_MOST_REGISTERS];
    Dwarf_Op scratch[CFI_MOST_REGISTERS][3];
};

/* A copy that lasts as long as the arena. */
const struct cfi_row *cfi_row_keep(const struct cfi_row *row, unsigned register_count,
                                   struct arena *arena);
