/* Says what a data address belongs to: a variable, a stack, thread-local data, a file or the heap.
 */
#pragma once

#include "profile/profile.h"
#include "target/data_map.h"
#include "target/process_tree.h"

struct data_object {
    const char *name; /* interned in the profile; NULL if nothing was ever mapped there */
    uint64_t start;   /* 0 if offsets in it mean nothing */
    /* For a variable: its image, which the tree's files keep open, and its symbol's address. */
    struct image *image;
    uint64_t variable;
    bool is_thread_local;
    uint32_t allocating_stack; /* of a block whose `name` is yet to get its line; else 0 */
};

static inline bool data_object_is_same(const struct data_object *a, const struct data_object *b)
{
    return a->name == b->name && a->start == b->start && a->allocating_stack == b->allocating_stack;
}

/* What is known of one process, and of one thread. Both start as zeroes. */
struct process_objects {
    struct data_map map;
    uint64_t loaded_ns, loading_ns; /* when the map was last read, and how long that took */
};

struct thread_block_place {
    uint64_t start, size;
    struct image *image;
};

struct thread_objects {
    uint64_t thread_pointer; /* 0 while unknown */
    VECTOR(struct thread_block_place) blocks;
    uint64_t refresh_ns; /* when to look for the blocks again */
    size_t module_count; /* at the last look */
};

/* All zeroes but the profile is a new namer. */
struct object_namer {
    struct profile *profile;
    struct map thread_blocks; /* image -> struct thread_block */
    struct arena arena;
};

/* The thread whose address is to be named. */
struct object_scope {
    const struct thread *thread;
    struct process_objects *process;
    struct thread_objects *own;
};

/* Call it with every sample, so that the map stays fresh and stacks get their owners. */
void object_namer_observe(struct object_namer *namer, const struct object_scope *scope,
                          uint64_t stack_pointer);
struct data_object object_namer_name(struct object_namer *namer, const struct object_scope *scope,
                                     uint64_t address);
void object_namer_deinit(struct object_namer *namer);
