/* Names the kernel's frames in a recording. That may have been another kernel than the one which
 * runs now, or the same one at another address. */
#pragma once

#include "image/range_index.h"
#include "profile/import/perf_fields.h"
#include "symbolize/kernel_symbols.h"
#include "symbolize/symbolizer.h"

/* Set the first three fields. */
struct recorded_kernel {
    struct perf_header *header;
    struct profile *profile;
    struct symbolizer *symbolizer;

    const char *build_id;
    const char *anchor;      /* a symbol, such as "_text" */
    uint64_t anchor_address; /* where that was during the recording */
    uint64_t size;           /* of its mapping */
    /* Modules, and functions that were made at run time. Values index `part_names`. */
    struct range_index modules, generated;
    VECTOR(const char *) part_names;

    uint32_t code; /* the symbolizer's id, from the first frame on */
    struct kernel_symbols symbols;
    bool is_cached; /* the symbols hold only for the kernel's own code */
    uint64_t shift; /* from a recorded address to one in `symbols` */
    VECTOR(struct kernel_frame {
        uint64_t address; /* inside the instruction */
        uint32_t location;
    }) frames;
};

void recorded_kernel_map(struct recorded_kernel *kernel, const struct recorded_mapping *mapping);
/* Takes a PERF_RECORD_KSYMBOL, which tells of a BPF program or a trampoline. */
void recorded_kernel_add_symbol(struct recorded_kernel *kernel, struct cursor body);
uint32_t recorded_kernel_locate(struct recorded_kernel *kernel, uint64_t address,
                                enum address_kind kind);
/* Call it once, before `symbolizer_finish`, which warns of what stays nameless. */
void recorded_kernel_name_frames(struct recorded_kernel *kernel);
void recorded_kernel_deinit(struct recorded_kernel *kernel);
