/* What the files of symbolize/ share: one image, kernel or JIT, and its addresses that await names.
 */
#pragma once

#include "symbolize/symbolizer.h"

enum code_kind { CODE_UNMAPPED, CODE_IMAGE, CODE_UNREADABLE, CODE_KERNEL, CODE_JIT };

struct pending_address {
    uint64_t order;   /* in which to name them */
    uint64_t address; /* inside the instruction to name */
    uint32_t location;
};

struct code {
    enum code_kind kind;
    uint32_t mapping;
    uint64_t bias;
    struct map locations[2]; /* for each address_kind: address -> location */
    VECTOR(struct pending_address) pending;
    char *problem; /* why it has no names, if that is known */

    struct image *image;    /* where the names come from */
    struct image *original; /* what ran, if `image` is a substitute; else the same */
    bool has_asked_server;

    struct jit_process process;
    int directory; /* that holds the JIT map; shared */
};

/* The location's only frame is `symbol`, of the location's own mapping. */
void code_name_location(struct profile *profile, uint32_t location, const char *name,
                        uint64_t start);
/* Each names `code->pending`. */
void code_name_in_image(struct profile *profile, struct code *code, bool skip_lines);
void code_name_in_jit(struct profile *profile, struct code *code);

/* The kernel's symbols load on a thread of their own, while other code is named. */
struct kernel_naming;
struct kernel_naming *kernel_naming_start(const struct code *code);
/* `modules` maps a module's interned path to its mapping. Frees `naming`. */
void kernel_naming_finish(struct kernel_naming *naming, struct profile *profile, struct code *code,
                          struct map *modules);

/* Says which of `codes` lack names for a share of the samples that matters, and what would help. */
void warn_of_missing_names(struct profile *profile, const struct code *codes, size_t count);
