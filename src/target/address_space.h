/* The executable mappings of one process, as they are now. */
#pragma once

#include "target/file_cache.h"

struct module {
    uint64_t start, end;
    uint64_t bias;            /* run-time address minus file address */
    struct mapped_file *file; /* NULL for code without a file, such as a JIT's */
    bool is_copy;             /* of the file's code, in anonymous memory, as for huge pages */
};

struct address_space {
    VECTOR(struct module) modules; /* rising, without overlap */
    bool is_polled;   /* nothing reports its changes, so whoever finds it out of date reloads it */
    uint64_t changes; /* grows with each */
};

/* Compares the marks of the module's file with the process's memory. */
bool module_is_still_mapped(const struct module *module, pid_t tid);
/* Whether the address is in any segment of the module's file, its data included. */
bool module_holds(const struct module *module, uint64_t address);

/* Valid until the space changes. NULL if no code is mapped there. */
const struct module *address_space_find(const struct address_space *space, uint64_t address);
/* Adds an executable mapping of process `pid` over whatever was there, and opens its file.
 * A copy of a file's code that has taken the place of the original still counts as that file. */
void address_space_map(struct address_space *space, struct file_cache *files, pid_t pid,
                       const struct proc_mapping *mapping);
/* The same for a file that the caller has found, or NULL. It asks nothing of any process. */
void address_space_insert(struct address_space *space, const struct proc_mapping *mapping,
                          struct mapped_file *file);
/* Replaces the contents by those of /proc/ID/maps. If that is gone or empty, nothing changes. */
bool address_space_load(struct address_space *space, struct file_cache *files, pid_t id);
/* The same from that file's text, which it cuts up. The process may have gone since. */
bool address_space_parse(struct address_space *space, struct file_cache *files, pid_t id,
                         char *maps);
void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_deinit(struct address_space *space);
