#include "target/data_map.h"

#include "image/range_index.h"

struct data_region *data_map_find(const struct data_map *map, uint64_t address)
{
    const size_t rank = vector_address_rank(&map->regions, address);
    return rank && address < map->regions.items[rank - 1].end ? &map->regions.items[rank - 1]
                                                              : NULL;
}

static enum region_kind kind_of(const struct proc_mapping *mapping)
{
    if (*mapping->path)
        return *mapping->path == '[' ? REGION_NAMED : REGION_FILE;
    return mapping->is_readable || mapping->is_writable || mapping->is_executable
               ? REGION_ANONYMOUS
               : REGION_INACCESSIBLE;
}

static struct data_region part_of(const struct data_region *region, uint64_t start, uint64_t end)
{
    struct data_region part = *region;
    part.start = start;
    part.end = end;
    return part;
}

struct region_list {
    struct data_region *items;
    size_t count, capacity;
};

/* Splits `added` at the starts of the blocks that it has swallowed. New mappings are put below old
 * ones, while growth is upwards: so only space below the first block is a block of its own. */
static void divide(const struct data_region *added, const struct data_region *old, size_t count,
                   struct region_list *out)
{
    vector_push(out, *added);
    for (size_t i = 0; i < count && added->kind == REGION_ANONYMOUS; i++) {
        if (old[i].kind != REGION_ANONYMOUS || old[i].is_gone || old[i].start < added->start ||
            old[i].end > added->end)
            continue;
        vector_last(out).end = old[i].start;
        if (old[i].start == added->start)
            out->count--;
        vector_push(out, part_of(&old[i], old[i].start, added->end));
    }
}

void data_map_add(struct data_map *map, const struct proc_mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;
    const struct data_region added = {
        mapping->start, mapping->end, mapping->start - mapping->file_offset,
        string_pool_intern(&map->paths, mapping->path), kind_of(mapping)};
    const size_t first =
        vector_address_rank(&map->regions, added.start) - (data_map_find(map, added.start) != NULL);
    const size_t end = vector_address_rank(&map->regions, added.end - 1);
    const struct data_region *const old = first < end ? &map->regions.items[first] : NULL;
    const struct data_region *const last = first < end ? &map->regions.items[end - 1] : NULL;

    AUTO_FREE struct region_list parts = {0};
    if (old && old->start < added.start)
        vector_push(&parts, part_of(old, old->start, added.start));
    divide(&added, old, end - first, &parts);
    if (last && last->end > added.end)
        vector_push(&parts, part_of(last, added.end, last->end));

    const size_t after = map->regions.count - end;
    vector_reserve(&map->regions, first + parts.count + after);
    if (first + parts.count != end)
        memmove(map->regions.items + first + parts.count, map->regions.items + end,
                after * sizeof added);
    memcpy(map->regions.items + first, parts.items, parts.count * sizeof added);
    map->regions.count = first + parts.count + after;
}

static void mark_gone(struct data_map *map, uint64_t start, uint64_t end)
{
    for (size_t i = vector_address_rank(&map->regions, end - 1);
         i && map->regions.items[i - 1].start >= start; i--)
        map->regions.items[i - 1].is_gone = true;
}

void data_map_load(struct data_map *map, pid_t id)
{
    AUTO_FREE char *text = proc_read(id, "maps");
    struct proc_mapping mapping;
    uint64_t covered = 0;
    for (char *at = text; at && proc_next_mapping(&at, &mapping); covered = mapping.end) {
        data_map_add(map, &mapping);
        if (covered < mapping.start)
            mark_gone(map, covered, mapping.start);
    }
    vector_for_each (region, &map->regions)
        region->is_checked = true;
}

void data_map_deinit(struct data_map *map)
{
    vector_deinit(&map->regions);
    string_pool_deinit(&map->paths);
}
