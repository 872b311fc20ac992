/* What the kernel and the dynamic loader say about the objects of a process. */
#pragma once

#include "image/dynamic.h"
#include "target/address_space.h"

struct program_objects {
    const struct module *executable; /* NULL if it is not mapped from a file */
    const struct module *loader;     /* the executable itself, if that is static */
};

struct program_objects link_map_program(pid_t tid, const struct address_space *space);

/* The file address of the function that the loader calls after each change, or 0. */
uint64_t link_map_hook(struct image *loader);

/* Appends the bias of each loaded object in the order of loading, which is also the order in which
 * symbols are sought. Returns whether the loader is at rest. */
bool link_map_read(pid_t tid, struct program_objects program, struct address_list *biases);
