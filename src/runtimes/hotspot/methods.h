/* Java methods: their names, files and lines. */
#pragma once

#include "base/map.h"
#include "runtimes/hotspot/encoding.h"
#include "runtimes/hotspot/vm.h"

struct jvm_method {
    uint32_t function; /* the host's id */
    uint32_t code_size;
    uint64_t code; /* the address of its bytecodes */
    struct jvm_lines lines;
    struct jvm_loops loops;
    uint64_t first_read_ns;
    uint64_t alive_ns; /* the time of the latest sample for which it was read */
};

/* All zeroes is an empty table. */
struct jvm_methods {
    struct map by_address;
};

void jvm_methods_deinit(struct jvm_methods *methods);
/* What was at `address` when the sample was taken. NULL if that is no method, or is in doubt. It is
 * valid until the next call. */
const struct jvm_method *jvm_methods_find(struct jvm_methods *methods, struct jvm *jvm,
                                          uint64_t address);
/* For when it does not fit its frame: it will be read again. */
void jvm_methods_forget(struct jvm_methods *methods, uint64_t address);

/* The text of the symbol that a constant pool has at `index`. False if there is none. */
bool jvm_read_constant_text(const struct jvm *jvm, uint64_t pool, uint64_t index, char *out,
                            size_t size);
