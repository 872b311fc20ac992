/* The files that processes have mapped, each opened once. */
#pragma once

#include "base/map.h"
#include "base/string_pool.h"
#include "image/image.h"
#include "target/proc.h"

enum { MOST_MARKS = 2, LARGEST_MARK = 512 };

/* Loaded bytes by which a file is known in a process's memory. */
struct file_mark {
    uint64_t address; /* in the file */
    size_t size;
    uint64_t hash;
};

enum sanitizer { SANITIZER_UNKNOWN, SANITIZER_NONE, SANITIZER_LEAK, SANITIZER_ADDRESS };

/* A mapped file, shared by all the processes that map it. */
struct mapped_file {
    const char *path;
    struct image *image; /* NULL if it is unreadable or not ELF */
    char *failure;       /* why */
    uint64_t device, inode;
    /* These tell it from a later file with the same path and inode number. 0 is unknown. */
    uint32_t generation;
    int64_t content_stamp, inode_changed_ns;
    /* Its build id, or else its headers and its first code. None for what never goes away. */
    struct file_mark marks[MOST_MARKS];
    size_t mark_count;
    unsigned users;           /* modules that map it */
    enum sanitizer sanitizer; /* see leak_check.h */
    bool was_searched_for_runtime;
    const void *runtime_class; /* of the language runtime that it holds, or NULL */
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

/* The file behind any mapping of process `pid`, even if deleted or in another mount namespace.
 * NULL if the mapping has none. */
struct mapped_file *file_cache_open(struct file_cache *files, pid_t pid,
                                    const struct proc_mapping *mapping);
/* A descriptor for reading that file, whatever it holds; -1 if it is gone. */
int file_cache_open_descriptor(pid_t pid, const struct proc_mapping *mapping);
/* Closes the files that no module maps; for long runs. */
void file_cache_sweep(struct file_cache *files);
void file_cache_deinit(struct file_cache *files);
/* Shared memory, in which a JIT may keep its code, has a path too. */
bool file_cache_is_shared_memory(const char *path);

/* For a file that was made outside the cache, whose hook frees its `data`. */
void mapped_file_destroy(const struct file_cache *files, struct mapped_file *file);
/* Whether marks cannot tell this file from a rebuilt one, and thread `tid` now finds another file
 * under its path and inode number, or from that path in its mapping from `start` to `end`. */
bool mapped_file_was_rewritten(const struct mapped_file *file, pid_t tid, uint64_t start,
                               uint64_t end);
