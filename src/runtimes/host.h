/* What a runtime has of one process: its memory, the symbols of the runtime's file, a table for the
 * functions that it finds, and a way to tell the user. */
#pragma once

#include "base/string_pool.h"
#include "image/image.h"

#include <sys/uio.h>

enum { RUNTIME_MOST_FUNCTIONS = 1 << 18, RUNTIME_LONGEST_NAME = 1024, RUNTIME_MOST_NOTICES = 8 };

struct runtime_function {
    const char *name, *file;
    uint64_t start_line;
};

/* A fuzzer or a test fills in the first three, and leaves the rest zero. */
struct runtime_host {
    /* As `target_read_ranges`: returns how many bytes came before the first unreadable one. */
    size_t (*read)(void *context, const struct iovec *ranges, size_t count, void *buffer);
    /* The run-time address of what the runtime's file exports under that name, or 0. */
    uint64_t (*find_export)(void *context, const char *name);
    void *context;

    struct image *image; /* the runtime's file */
    uint64_t bias;

    VECTOR(struct runtime_function) functions; /* a function's id is one more than its index */
    struct id_table function_index;
    struct string_pool strings;
    VECTOR(const char *) notices;
};

void runtime_host_deinit(struct runtime_host *host);

/* Each read is a system call of about a microsecond, so read whole objects, and many at once. */
static inline size_t runtime_read_ranges(const struct runtime_host *host,
                                         const struct iovec *ranges, size_t count, void *buffer)
{
    return host->read(host->context, ranges, count, buffer);
}

static inline size_t runtime_read_some(const struct runtime_host *host, uint64_t address,
                                       void *buffer, size_t size)
{
    return runtime_read_ranges(host, &(struct iovec){(void *)address, size}, 1, buffer);
}

static inline bool runtime_read(const struct runtime_host *host, uint64_t address, void *buffer,
                                size_t size)
{
    return runtime_read_some(host, address, buffer, size) == size;
}

static inline uint64_t runtime_find_export(const struct runtime_host *host, const char *name)
{
    return host->find_export(host->context, name);
}

/* Whether a run-time address lies in the runtime's own file. */
bool runtime_file_holds(const struct runtime_host *host, uint64_t address);

/* An id for `runtime_insert`, the same again for the same function, and good as long as the host.
 * `file` is a path as the target knows it, or "". Texts are copied, and cut at
 * RUNTIME_LONGEST_NAME. The id is 0 for an empty name, and beyond RUNTIME_MOST_FUNCTIONS. */
uint32_t runtime_intern_function(struct runtime_host *host, const char *name, const char *file,
                                 uint32_t start_line);

static inline const struct runtime_function *runtime_function(const struct runtime_host *host,
                                                              uint32_t id)
{
    return &host->functions.items[id - 1];
}

/* A full sentence for the report's warnings. It is shown once, however often it is given. */
void runtime_notice(struct runtime_host *host, const char *format, ...) PRINTF_LIKE(2);
