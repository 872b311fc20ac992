/* The target's memory during one look at a thread, read in as few system calls as can be.
 *
 * Following pointers would take a call for each. So whatever is read leaves a trail, and the next
 * look fetches all the blocks of that trail at once. A trail is only a guess at what will be
 * needed: no byte is kept from one look to the next. */
#pragma once

#include "base/map.h"
#include "runtimes/host.h"
#include "runtimes/python/layout.h"
#include "unwind/memory.h"

enum { PYTHON_BLOCK_SIZE = 128 };

enum python_type {
    PYTHON_STR,
    PYTHON_BYTES,
    PYTHON_CODE,
    PYTHON_FRAME,
    PYTHON_TUPLE,
    PYTHON_DICT,
    PYTHON_FUNCTION,
    PYTHON_CELL,
    PYTHON_CLASSMETHOD,
    PYTHON_STATICMETHOD,
    PYTHON_PROPERTY,
    PYTHON_TYPE_COUNT
};

struct python_trail {
    uint64_t *items; /* addresses of blocks */
    size_t count, capacity;
};

struct python_block {
    uint8_t bytes[PYTHON_BLOCK_SIZE];
};

/* The first three are its owner's to set; the rest starts as zeroes. */
struct python_view {
    struct runtime_host *host;
    struct python_layout layout;
    uint64_t runtime; /* the address of `_PyRuntime` */

    bool has_failed;                   /* a read did; whoever wants to know clears it first */
    uint32_t look;                     /* counts them, from 1 */
    uint64_t types[PYTHON_TYPE_COUNT]; /* their addresses, once objects.c has met them */

    const struct unwind_memory *stack;
    struct python_trail *trail, wanted;
    struct map slots; /* a block's address -> the look that read it, and its index */
    VECTOR(struct python_block) blocks;
    VECTOR(struct iovec) ranges;
    uint32_t calls;
};

void python_view_deinit(struct python_view *view);
/* Forgets all bytes. What `stack` has at hand is not read again; it may be NULL. */
void python_view_begin(struct python_view *view, const struct unwind_memory *stack);

/* These only take note, for `python_fetch` to read it all. */
void python_want(struct python_view *view, uint64_t address, size_t size);
void python_want_trail(struct python_view *view, const struct python_trail *trail);
void python_fetch(struct python_view *view);
/* Empties `trail`, and adds to it all that is read from now on. NULL ends that. */
void python_leave_trail(struct python_view *view, struct python_trail *trail);
/* Adds what follows `address` on its page, up to `size` bytes. */
void python_extend_trail(struct python_trail *trail, uint64_t address, size_t size);

/* What cannot be read is zeroes. */
bool python_read(struct python_view *view, uint64_t address, void *buffer, size_t size);

static inline uint64_t python_number(struct python_view *view, uint64_t address, size_t size)
{
    uint64_t value = 0;
    python_read(view, address, &value, size);
    return value;
}

static inline uint64_t python_word(struct python_view *view, uint64_t address)
{
    return python_number(view, address, sizeof(uint64_t));
}

/* A pointer, or a number of that size. */
static inline uint64_t python_field(struct python_view *view, uint64_t base,
                                    enum python_field field)
{
    return python_word(view, base + view->layout.at[field]);
}

static inline int32_t python_int(struct python_view *view, uint64_t base, enum python_field field)
{
    return (int32_t)python_number(view, base + view->layout.at[field], sizeof(int32_t));
}

static inline uint8_t python_byte(struct python_view *view, uint64_t base, enum python_field field)
{
    return (uint8_t)python_number(view, base + view->layout.at[field], 1);
}
