/* Sets up the memory that runtime/heap.h describes, and keeps its table of modules up to date. */
#pragma once

#include "probe/engine/client.h"
#include "probe/heap/allocators.h"
#include "probe/runtime/heap_log.h"

#define HEAP_FILE_NAME "profkit-heap"

/* The same for a program and all its forks. */
struct heap_area {
    uint64_t address;     /* in the target */
    struct heap_log *log; /* profkit's own mapping */
    uint64_t log_words;   /* a power of two */
    uint64_t every;
};

/* Maps it below `near`, or over the one that an earlier run has left. */
MUST_USE struct error *heap_area_create(const struct injector *injector, uint64_t near,
                                        uint64_t every, struct heap_area *out);
/* Turns its probes off. The thread that created it must do so before it is destroyed. */
void heap_area_close(const struct heap_area *area);
/* Frees the log's memory, in the target too. */
void heap_area_destroy(struct heap_area *area);

/* Turns the probes on for a thread. */
bool heap_area_give(const struct heap_area *area, const struct thread_block *block, uint64_t seed);
/* For a thread that will write no more. */
void heap_area_take_back(const struct heap_area *area, uint32_t block);

struct module_source {
    const struct address_space *space;
    void *context;
    /* NULL for a file that has no allocator. */
    const struct allocator_code *(*allocator_in)(void *context, const struct mapped_file *file);
};

/* Returns whether anything has changed. `is_ambiguous` is the log's: it says that one address may
 * have meant two pieces of code, and is set here once a module goes. */
bool heap_area_list_modules(const struct heap_area *area, const struct injector *injector,
                            const struct module_source *source, bool *is_ambiguous);
