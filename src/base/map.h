/* A hash map from a 64-bit key to a 64-bit value or a pointer. All zeroes is an empty map.
 * Every key is allowed but MAP_NO_KEY. Adding or removing moves the entries. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAP_NO_KEY UINT64_MAX

struct map_entry {
    uint64_t key;
    union {
        uint64_t value;
        void *pointer;
    };
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* NULL if absent. */
struct map_entry *map_find(const struct map *map, uint64_t key);
/* The entry for `key`, added with a zero value if it was absent. */
struct map_entry *map_insert(struct map *map, uint64_t key);
/* Starts to fetch the place of `key`, for a large map that will be asked for it soon. */
void map_prefetch(const struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
/* The entry after `entry` in no set order: NULL starts, and NULL ends. */
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);
struct map map_copy(const struct map *map);
void map_deinit(struct map *map);

static inline void *map_pointer(const struct map *map, uint64_t key)
{
    const struct map_entry *const entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

/* One key from two 32-bit ids. */
static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

#define map_for_each(entry, map) \
    for (struct map_entry * (entry) = map_next(map, NULL); entry; (entry) = map_next(map, entry))
