/* What generated code says of its frames. It has no tables and may change at any time, so an answer
 * is used again only while the bytes around its address are the same, or can no longer be read. */
#pragma once

#include "arch/arch.h"

enum { GENERATED_SITES = 1024, GENERATED_MOST_LAYOUTS = 2 };

/* One range of a process's code. */
struct code_reader {
    /* Returns how many bytes it has read. */
    size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
    uint64_t start, end;
};

struct generated_site {
    uint64_t address, code_hash;
    uint64_t checked_in; /* the latest walk in which its bytes were compared */
    uint64_t process;    /* of that walk */
    bool is_return, follows_call, is_outside_frame, returns_to_register;
    uint8_t return_register;
    bool is_analysed; /* so the layouts, the most certain first, are filled in */
    uint8_t layout_count;
    struct frame_layout layouts[GENERATED_MOST_LAYOUTS];
};

/* All zeroes is an empty cache. It may serve many processes. */
struct generated_cache {
    uint64_t walks;
    uint64_t process; /* set before a walk, to any number that tells its process from others */
    struct generated_site sites[GENERATED_SITES];
};

/* NULL if the code cannot be read, and never was. Valid until the next call. */
struct generated_site *generated_find(struct generated_cache *cache, const struct code_reader *code,
                                      uint64_t address, bool is_return);
/* Fills in the layouts, which is the dear part. */
void generated_analyse(struct generated_site *site, const struct code_reader *code);
