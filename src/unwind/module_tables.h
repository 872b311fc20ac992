/* All that the unwinder may know of one module. The caller supplies it, and so decides which files
 * are read, and when. Addresses are file addresses. */
#pragma once

#include "arch/arch.h"
#include "image/cfi_row.h"
#include "image/symbol.h"

struct module_tables {
    /* The segment that holds `address`, and the place in it; no bytes if there is none. */
    struct code_position (*code_at)(void *context, uint64_t address);
    /* DWARF_REGISTER_COUNT registers of a row, which is valid until the next call. */
    bool (*row_at)(void *context, uint64_t address, struct cfi_row *out);
    bool (*function_at)(void *context, uint64_t address, struct image_symbol *out);
    void *context;

    uint64_t entry;     /* where a process starts in it; 0 in a library */
    bool is_loader;     /* musl's is also its C library */
    bool has_c_library; /* which may return from a signal or a coroutine in a usual frame */
    bool is_go, is_libnode, is_greenlet;
};
