/* A whole file in memory, without a descriptor.
 *
 * Reading a mapped page that truncation has taken away raises SIGBUS. The handler installed here
 * puts zeroes in its place and marks the map, so readers see damaged data, which they must survive
 * anyway. SIGBUS must therefore never be blocked. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct file_map {
    uint8_t *bytes; /* writes, which libelf needs, stay private */
    size_t size;
    struct guarded_range *guard; /* NULL if the bytes are a copy */
};

/* Returns an errno, or 0. */
int file_map_init(struct file_map *map, int fd, size_t size);
/* `bytes` is from malloc, and now the map's. */
void file_map_adopt(struct file_map *map, void *bytes, size_t size);
void file_map_deinit(struct file_map *map);

/* Whether the file has become shorter than the map. */
bool file_map_is_truncated(const struct file_map *map);
/* Replaces the mapping by a copy at the same address, which no change to the file can reach. */
void file_map_detach(struct file_map *map);
/* Gives back the pages that lie wholly in this part. They return when they are read again. */
void file_map_shed(const struct file_map *map, const uint8_t *bytes, size_t size);
