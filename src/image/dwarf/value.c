#include "image/dwarf/value.h"

#include <dwarf.h>

enum { LONGEST_RANGE_LIST = 1 << 20 };

static uint64_t table_item(struct debug_section *section, uint64_t base, uint64_t index,
                           size_t size)
{
    struct cursor item = debug_section_read(section, base + index * size, size);
    return cursor_number(&item, size);
}

const char *dwarf_string(const struct dwarf_unit *unit, enum dwarf_section_name home,
                         struct dwarf_value value)
{
    struct debug_section *const sections = unit->file->sections;
    switch (value.form) {
    case DW_FORM_string:
        return debug_section_string(&sections[home], value.number);
    case DW_FORM_strp:
        return debug_section_string(&sections[DEBUG_STR], value.number);
    case DW_FORM_line_strp:
        return debug_section_string(&sections[DEBUG_LINE_STR], value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return unit->file->shared
                   ? debug_section_string(&unit->file->shared->sections[DEBUG_STR], value.number)
                   : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return debug_section_string(&sections[DEBUG_STR],
                                    table_item(&sections[DEBUG_STR_OFFSETS], unit->str_offsets_base,
                                               value.number, unit->format.offset_size));
    default:
        return NULL;
    }
}

/* Addresses need relocation, so a split unit leaves them with its skeleton. */
static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    unit = unit->skeleton ?: unit;
    return table_item(&unit->file->sections[DEBUG_ADDR], unit->root.fields[FIELD_ADDR_BASE].number,
                      index, unit->format.address_size);
}

static bool is_indexed_address(uint32_t form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct dwarf_unit *unit, struct dwarf_value value)
{
    return is_indexed_address(value.form) ? indexed_address(unit, value.number) : value.number;
}

struct range_sink {
    struct range_index *index;
    uint32_t value;
    uint64_t base;
    bool is_base_discarded;
};

static void add_range(const struct range_sink *sink, uint64_t start, uint64_t end)
{
    if (!dwarf_is_discarded(start))
        range_index_add(sink->index, start, end, sink->value);
}

static void set_base(struct range_sink *sink, uint64_t base)
{
    sink->base = base;
    sink->is_base_discarded = dwarf_is_discarded(base);
}

static void add_relative_range(const struct range_sink *sink, uint64_t start, uint64_t end)
{
    if (!sink->is_base_discarded)
        add_range(sink, sink->base + start, sink->base + end);
}

static void read_old_ranges(const struct dwarf_unit *unit, uint64_t offset, struct range_sink *sink)
{
    if (unit->skeleton)
        offset += unit->skeleton->root.fields[FIELD_RANGES_BASE].number;
    struct dwarf_file *const file = (unit->skeleton ?: unit)->file;
    struct cursor list =
        debug_section_read(&file->sections[DEBUG_RANGES], offset, LONGEST_RANGE_LIST);
    const size_t size = unit->format.address_size;
    for (;;) {
        const uint64_t start = cursor_number(&list, size), end = cursor_number(&list, size);
        if (!start && !end)
            return;
        if (start == UINT64_MAX >> (64 - 8 * size))
            set_base(sink, end);
        else
            add_relative_range(sink, start, end);
    }
}

static uint64_t read_address(const struct dwarf_unit *unit, struct cursor *list, bool is_indexed)
{
    return is_indexed ? indexed_address(unit, dwarf_uleb(list))
                      : cursor_number(list, unit->format.address_size);
}

static void read_range_list(const struct dwarf_unit *unit, struct dwarf_value value,
                            struct range_sink *sink)
{
    struct debug_section *const section = &unit->file->sections[DEBUG_RNGLISTS];
    const uint64_t offset =
        value.form == DW_FORM_rnglistx
            ? unit->rnglists_base +
                  table_item(section, unit->rnglists_base, value.number, unit->format.offset_size)
            : value.number;
    struct cursor list = debug_section_read(section, offset, LONGEST_RANGE_LIST);
    for (uint8_t kind; (kind = cursor_u8(&list)) && kind <= DW_RLE_start_length;) {
        const bool is_indexed = kind <= DW_RLE_startx_length;
        const uint64_t first =
            kind == DW_RLE_offset_pair ? dwarf_uleb(&list) : read_address(unit, &list, is_indexed);
        if (kind == DW_RLE_offset_pair)
            add_relative_range(sink, first, dwarf_uleb(&list));
        else if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
            set_base(sink, first);
        else if (kind == DW_RLE_startx_endx || kind == DW_RLE_start_end)
            add_range(sink, first, read_address(unit, &list, is_indexed));
        else
            add_range(sink, first, first + dwarf_uleb(&list));
    }
}

bool dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                      struct range_index *out, uint32_t value)
{
    const size_t before = out->ranges.count;
    const struct dwarf_value ranges = entry->fields[FIELD_RANGES],
                             high = entry->fields[FIELD_HIGH_PC];
    const struct dwarf_unit *const outer = unit->skeleton ?: unit;
    struct range_sink sink = {out, value, address_of(outer, outer->root.fields[FIELD_LOW_PC])};
    if (ranges.form && unit->format.version >= 5) {
        read_range_list(unit, ranges, &sink);
    } else if (ranges.form) {
        read_old_ranges(unit, ranges.number, &sink);
    } else if (high.form) {
        const uint64_t low = address_of(unit, entry->fields[FIELD_LOW_PC]);
        const bool is_address = high.form == DW_FORM_addr || is_indexed_address(high.form);
        add_range(&sink, low, is_address ? address_of(unit, high) : low + high.number);
    }
    return out->ranges.count > before;
}
