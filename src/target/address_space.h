/* The executable mappings of one process, as they are now. */
#pragma once

#include "base/map.h"
#include "base/string_pool.h"
#include "image/image.h"
#include "target/proc.h"

/* A mapped file, shared by all the processes that map it. */
struct mapped_file {
    const char *path;
    struct image *image; /* NULL if it is unreadable or not ELF */
    char *failure;       /* why */
    uint64_t device, inode;
    int64_t changed_ns; /* tells a rewritten file from the one before it */
    unsigned users;     /* modules that map it */
    struct mapped_file *next_of_inode;
    void *data; /* the collector's */
};

struct file_cache {
    struct map by_inode; /* -> the newest struct mapped_file of a chain */
    struct string_pool paths;
    struct mapped_file *vdso;
    void (*release_data)(void *context, void *data); /* may be NULL */
    void *context;
};

struct module {
    uint64_t start, end;
    uint64_t bias;            /* run-time address minus file address */
    struct mapped_file *file; /* NULL for code without a file, such as a JIT's */
};

struct address_space {
    VECTOR(struct module) modules; /* rising, without overlap */
    bool is_polled; /* nothing reports its changes, so whoever finds it out of date reloads it */
};

/* Compares the module's build id, or failing that its first code, with the process's memory. */
bool module_is_still_mapped(const struct module *module, pid_t tid);

/* Valid until the space changes. NULL if no code is mapped there. */
const struct module *address_space_find(const struct address_space *space, uint64_t address);
/* Adds an executable mapping of process `pid` over whatever was there, and opens its file. */
void address_space_map(struct address_space *space, struct file_cache *files, pid_t pid,
                       const struct proc_mapping *mapping);
/* Replaces the contents by those of /proc/ID/maps. If that is gone or empty, nothing changes. */
bool address_space_load(struct address_space *space, struct file_cache *files, pid_t id);
void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_deinit(struct address_space *space);

/* The file behind any mapping of process `pid`, even if deleted or in another mount namespace.
 * NULL if the mapping has none. */
struct mapped_file *file_cache_open(struct file_cache *files, pid_t pid,
                                    const struct proc_mapping *mapping);
/* Closes the files that no module maps; for long runs. */
void file_cache_sweep(struct file_cache *files);
void file_cache_deinit(struct file_cache *files);
