/* An image's block of thread-local data, and where a running process says that it is. */
#pragma once

#include "image/image.h"

enum thread_block_anchor {
    ANCHOR_NONE,
    ANCHOR_FIXED,  /* the block is at the thread pointer plus `addend` */
    ANCHOR_OFFSET, /* the same, plus the word that the loader put in `slot` */
    ANCHOR_MODULE, /* `slot` holds its index in each thread's table of blocks */
};

struct thread_block {
    uint64_t size;
    enum thread_block_anchor anchor; /* ANCHOR_NONE if the image has no block, or never uses it */
    uint64_t slot;                   /* a file address */
    int64_t addend;
};

struct thread_block image_thread_block(struct image *image);
