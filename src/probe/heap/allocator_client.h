/* Tells the engine what to probe for a heap profile, and when to refuse the program. */
#pragma once

#include "probe/engine/engine.h"
#include "probe/heap/allocators.h"
#include "probe/heap/heap_events.h"

struct text_list {
    char **items;
    size_t count, capacity;
};

/* All zeroes is an empty one. */
struct allocator_client {
    const struct probe_engine *engine;    /* for why it has refused a library */
    struct map objects;                   /* by their mapped_file */
    const struct allocator_object *first; /* that has an allocator, and so serves the program */
    struct text_list names;               /* of the allocators, from number 1 on */
    struct text_list warnings;
};

struct probe_client allocator_client_hooks(struct allocator_client *client);
/* NULL unless the file has an allocator. */
const struct allocator_code *allocator_client_code(const struct allocator_client *client,
                                                   const struct mapped_file *file);
/* `file` may be NULL. */
allocator_set allocator_client_probed(const struct allocator_client *client,
                                      const struct mapped_file *file);
void allocator_client_deinit(struct allocator_client *client);
