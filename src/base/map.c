#include "base/map.h"

#include "base/hash.h"
#include "base/memory.h"

#include <string.h>

/* Where `key` is, or the free entry where it would go. */
static struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    const size_t mask = map->capacity - 1;
    size_t at = hash_word(key) & mask;
    while (map->entries[at].key != key && map->entries[at].key != MAP_NO_KEY)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static void map_grow(struct map *map)
{
    const struct map old = *map;
    map->capacity = MAX(old.capacity * 2, 8);
    map->entries = memory_resize(NULL, map->capacity, sizeof *map->entries);
    memset(map->entries, 0xff, map->capacity * sizeof *map->entries);
    map_for_each (entry, &old)
        *map_probe(map, entry->key) = *entry;
    free(old.entries);
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *const entry = map_probe(map, key);
    return entry->key == MAP_NO_KEY ? NULL : entry;
}

void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->capacity)
        __builtin_prefetch(&map->entries[hash_word(key) & (map->capacity - 1)]);
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
    struct map_entry *entry = map->capacity ? map_probe(map, key) : NULL;
    if (entry && entry->key != MAP_NO_KEY)
        return entry;
    if (!entry || (map->count + 1) * 4 > map->capacity * 3) {
        map_grow(map);
        entry = map_probe(map, key);
    }
    *entry = (struct map_entry){.key = key};
    map->count++;
    return entry;
}

void map_remove(struct map *map, uint64_t key)
{
    const struct map_entry *const entry = map_find(map, key);
    if (!entry)
        return;
    /* Pull later entries back over the hole, so that no search ends early. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].key != MAP_NO_KEY; at = (at + 1) & mask) {
        const size_t home = hash_word(map->entries[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].key = MAP_NO_KEY;
    map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
    for (size_t at = entry ? (size_t)(entry - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].key != MAP_NO_KEY)
            return &map->entries[at];
    return NULL;
}

struct map map_copy(const struct map *map)
{
    if (!map->count)
        return (struct map){0};
    return (struct map){memory_copy(map->entries, map->capacity * sizeof *map->entries), map->count,
                        map->capacity};
}

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
