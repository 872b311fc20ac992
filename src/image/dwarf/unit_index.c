#include "image/dwarf/unit_index.h"

#include "image/dwarf/value.h"

static void read_address_set(struct unit_index *index, struct cursor set, uint8_t offset_size)
{
    const size_t length_size = offset_size == 8 ? 12 : 4, total = set.left + length_size;
    cursor_u16(&set); /* the version */
    const uint64_t offset = cursor_number(&set, offset_size);
    const size_t size = (uint8_t)cursor_u16(&set);
    if ((size != 4 && size != 8) || offset == MAP_NO_KEY)
        return;
    cursor_bytes(&set, (set.left - total) % (2 * size));
    const size_t before = index->listed.ranges.count;
    while (set.left) {
        const uint64_t start = cursor_number(&set, size), length = cursor_number(&set, size);
        if (!dwarf_is_discarded(start))
            range_index_add(&index->listed, start, start + length, (uint32_t)index->offsets.count);
    }
    if (index->listed.ranges.count > before) {
        vector_push(&index->offsets, offset);
        map_insert(&index->listed_units, offset);
    }
}

void unit_index_init(struct unit_index *index, struct dwarf_file *file)
{
    *index = (struct unit_index){0};
    for (struct dwarf_reader set = {0}; !set.bytes.failed;) {
        uint8_t offset_size;
        set = dwarf_read_table(&file->sections[DEBUG_ARANGES], set.end, &offset_size);
        read_address_set(index, set.bytes, offset_size);
    }
    range_index_seal(&index->listed);
}

void unit_index_deinit(struct unit_index *index)
{
    vector_deinit(&index->offsets);
    range_index_deinit(&index->listed);
    range_index_deinit(&index->unlisted);
    map_deinit(&index->listed_units);
}

static bool find(const struct unit_index *index, const struct range_index *ranges, uint64_t address,
                 uint64_t *offset)
{
    const struct indexed_range *const range = range_index_find(ranges, address);
    if (range)
        *offset = index->offsets.items[range->value];
    return range;
}

bool unit_index_find_listed(const struct unit_index *index, uint64_t address, uint64_t *offset)
{
    return find(index, &index->listed, address, offset);
}

bool unit_index_find_unlisted(const struct unit_index *index, uint64_t address, uint64_t *offset)
{
    return index->has_seen_all && find(index, &index->unlisted, address, offset);
}

bool unit_index_advance(struct unit_index *index, struct dwarf_file *file, uint64_t offset)
{
    const uint64_t start = file->unit_starts.items[index->units_seen];
    if (index->has_seen_all || start > offset)
        return false;
    if (index->units_seen + 1 == file->unit_starts.count && !dwarf_file_list_unit(file)) {
        index->has_seen_all = true;
        range_index_seal(&index->unlisted);
        return false;
    }
    index->units_seen++;
    struct dwarf_unit unit;
    if (!map_find(&index->listed_units, start) && dwarf_unit_init(&unit, file, start, NULL)) {
        if (index->unlisted.ranges.count < DWARF_MOST_RANGES &&
            dwarf_add_ranges(&unit, &unit.root, &index->unlisted, (uint32_t)index->offsets.count))
            vector_push(&index->offsets, start);
        dwarf_unit_deinit(&unit);
    }
    return true;
}
