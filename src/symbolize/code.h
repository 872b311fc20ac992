/* What the files of symbolize/ share: one image, kernel or JIT, and its addresses that await names.
 */
#pragma once

#include "image/image.h"
#include "profile/profile.h"
#include "symbolize/jit_map.h"

#include <pthread.h>

enum code_kind { CODE_UNMAPPED, CODE_IMAGE, CODE_UNREADABLE, CODE_KERNEL, CODE_JIT };

struct pending_address {
    uint64_t order;   /* in which to name them */
    uint64_t address; /* inside the instruction to name */
    uint32_t location;
};

struct time_span {
    uint64_t first_ns, last_ns;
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
    int dump;      /* the jitdump file, or -1 */
    /* With one, an address has a location for each slice of time in which it was seen. */
    uint64_t slice_end_ns;
    struct map in_slice[2];        /* for each address_kind: address -> 1 + an index in `pending` */
    VECTOR(struct time_span) seen; /* for each of `pending`; zeroes or missing if it has no time */
};

/* Two threads name code at once, each taking whole codes. Reading files is most of the work, and
 * needs no lock. */
struct naming {
    struct profile *profile;
    struct map kernel_modules; /* a module's interned path -> its mapping */
    pthread_mutex_t lock;      /* for those two */
    bool skip_lines, trims_images;
};

/* Names and empties the `pending` of each code. */
void naming_run(struct naming *naming, struct code *codes, size_t count, bool may_use_thread);

void code_end_time_slice(struct code *code);

/* The parts of that, for each kind of code. */
void code_name_in_image(struct naming *shared, struct code *code);
void code_name_in_jit(struct naming *naming, struct code *code);
void code_name_in_kernel(struct naming *naming, struct code *code);
/* Gives a location its one frame, in its own mapping. The lock is held. */
void code_name_location(struct profile *profile, uint32_t location, const char *name,
                        uint64_t start);

/* Says which of `codes` lack names for a share of the samples that matters, and what would help. */
void warn_of_missing_names(struct profile *profile, const struct code *codes, size_t count);
