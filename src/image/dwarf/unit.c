#include "image/dwarf/unit.h"

#include <dwarf.h>

enum {
    LONGEST_HEADER = 64,
    LONGEST_ENTRY = 1 << 16,
    MOST_ATTRIBUTES = 256,
    /* Reading one byte of a file maps about this many. */
    FAULT_AROUND_SIZE = 64 * 1024,
};

void dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf, const char *suffix)
{
    static const char *const names[DEBUG_SECTION_COUNT] = {
        "info",     "abbrev", "line",        "aranges", "ranges",
        "rnglists", "addr",   "str_offsets", "str",     "line_str"};
    *file = (struct dwarf_file){0};
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        AUTO_FREE char *name = string_format(".debug_%s%s", names[i], suffix);
        debug_section_init(&file->sections[i], elf, name, DEBUG_SECTION_WHOLE_LIMIT);
    }
    vector_push(&file->unit_starts, 0);
}

static void forget_units(struct dwarf_file *file)
{
    map_for_each (entry, &file->units) {
        if (entry->pointer)
            dwarf_unit_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&file->units);
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    forget_units(file);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        debug_section_deinit(&file->sections[i]);
    vector_deinit(&file->unit_starts);
}

void dwarf_file_shed(struct dwarf_file *file)
{
    forget_units(file);
    /* Every unit's strings lie all over their section: inflating those again would never end. */
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        if (i != DEBUG_STR || !file->sections[i].is_chunked)
            debug_section_shed(&file->sections[i]);
    file->bytes_read = 0;
}

static struct dwarf_reader read_part(struct debug_section *section, uint64_t offset, uint64_t size)
{
    const struct cursor bytes = debug_section_read(section, offset, size);
    return (struct dwarf_reader){bytes, offset + bytes.left};
}

/* Returns the offset at which the table ends, or 0. */
static uint64_t read_length(struct debug_section *section, struct dwarf_reader *reader,
                            uint8_t *offset_size)
{
    uint64_t length = cursor_u32(&reader->bytes);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = cursor_u64(&reader->bytes);
    const uint64_t start = dwarf_reader_offset(reader);
    return reader->bytes.failed || length > section->size - start ? 0 : start + length;
}

struct dwarf_reader dwarf_read_table(struct debug_section *section, uint64_t offset,
                                     uint8_t *offset_size)
{
    struct dwarf_reader header = read_part(section, offset, LONGEST_HEADER);
    const uint64_t end = read_length(section, &header, offset_size);
    const uint64_t start = dwarf_reader_offset(&header);
    return read_part(section, start, end ? end - start : 0);
}

bool dwarf_file_list_unit(struct dwarf_file *file)
{
    struct debug_section *const info = &file->sections[DEBUG_INFO];
    const uint64_t start = vector_last(&file->unit_starts);
    struct dwarf_reader header = read_part(info, start, LONGEST_HEADER);
    uint8_t offset_size;
    const uint64_t end = read_length(info, &header, &offset_size);
    if (end <= dwarf_reader_offset(&header))
        return false;
    vector_push(&file->unit_starts, end);
    file->bytes_read += end - start;
    return true;
}

static enum dwarf_field field_of(uint64_t attribute)
{
    static const uint8_t standard[] = {
        [DW_AT_name] = FIELD_NAME,
        [DW_AT_linkage_name] = FIELD_LINKAGE_NAME,
        [DW_AT_abstract_origin] = FIELD_ORIGIN,
        [DW_AT_specification] = FIELD_ORIGIN,
        [DW_AT_decl_line] = FIELD_DECLARATION_LINE,
        [DW_AT_decl_column] = FIELD_DECLARATION_COLUMN,
        [DW_AT_call_file] = FIELD_CALL_FILE,
        [DW_AT_call_line] = FIELD_CALL_LINE,
        [DW_AT_low_pc] = FIELD_LOW_PC,
        [DW_AT_high_pc] = FIELD_HIGH_PC,
        [DW_AT_ranges] = FIELD_RANGES,
        [DW_AT_stmt_list] = FIELD_LINE_TABLE,
        [DW_AT_comp_dir] = FIELD_DIRECTORY,
        [DW_AT_str_offsets_base] = FIELD_STR_OFFSETS_BASE,
        [DW_AT_addr_base] = FIELD_ADDR_BASE,
        [DW_AT_rnglists_base] = FIELD_RNGLISTS_BASE,
        [DW_AT_dwo_name] = FIELD_SPLIT_NAME,
    };
    switch (attribute) {
    case DW_AT_MIPS_linkage_name:
        return FIELD_LINKAGE_NAME;
    case DW_AT_GNU_addr_base:
        return FIELD_ADDR_BASE;
    case DW_AT_GNU_ranges_base:
        return FIELD_RANGES_BASE;
    case DW_AT_GNU_dwo_name:
        return FIELD_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:
        return FIELD_SPLIT_ID;
    default:
        return attribute < COUNT_OF(standard) ? standard[attribute] : FIELD_IGNORED;
    }
}

static void read_attributes(struct dwarf_unit *unit, struct cursor *bytes,
                            struct dwarf_shape *shape)
{
    shape->first_attribute = (uint32_t)unit->attributes.count;
    for (uint64_t name; (name = dwarf_uleb(bytes)); shape->attribute_count++) {
        struct dwarf_attribute attribute = {(uint32_t)dwarf_uleb(bytes), (uint8_t)field_of(name)};
        if (attribute.form == DW_FORM_implicit_const)
            attribute.constant = cursor_sleb(bytes);
        const int size = dwarf_form_size(unit->format, attribute.form);
        shape->size = size < 0 || shape->size < 0 ? -1 : shape->size + size;
        shape->has_addresses |= attribute.field == FIELD_HIGH_PC || attribute.field == FIELD_RANGES;
        vector_push(&unit->attributes, attribute);
    }
    dwarf_uleb(bytes); /* the form that goes with the closing name */
}

static bool read_next_shape(struct dwarf_unit *unit)
{
    struct dwarf_reader reader =
        read_part(&unit->file->sections[DEBUG_ABBREV], unit->next_shape, LONGEST_ENTRY);
    struct dwarf_shape shape = {.code = dwarf_uleb(&reader.bytes)};
    if (!shape.code || shape.code == MAP_NO_KEY)
        return false;
    shape.tag = (uint32_t)dwarf_uleb(&reader.bytes);
    shape.has_children = cursor_u8(&reader.bytes);
    read_attributes(unit, &reader.bytes, &shape);
    if (reader.bytes.failed || shape.attribute_count > MOST_ATTRIBUTES)
        return false;
    unit->next_shape = dwarf_reader_offset(&reader);
    unit->file->bytes_read += sizeof shape + shape.attribute_count * sizeof(struct dwarf_attribute);
    if (shape.code != unit->shapes.count + 1)
        map_insert(&unit->shapes_out_of_order, shape.code)->value = unit->shapes.count;
    vector_push(&unit->shapes, shape);
    return true;
}

static const struct dwarf_shape *find_shape(struct dwarf_unit *unit, uint64_t code)
{
    const struct map_entry *const entry =
        code == MAP_NO_KEY ? NULL : map_find(&unit->shapes_out_of_order, code);
    if (entry)
        return &unit->shapes.items[entry->value];
    while (!unit->has_all_shapes) {
        unit->has_all_shapes = !read_next_shape(unit);
        if (!unit->has_all_shapes && vector_last(&unit->shapes).code == code)
            return &vector_last(&unit->shapes);
    }
    return NULL;
}

const struct dwarf_shape *dwarf_read_shape(struct dwarf_unit *unit, struct dwarf_reader *reader)
{
    const uint64_t code = dwarf_uleb(&reader->bytes);
    if (!code)
        return NULL;
    if (code <= unit->shapes.count && unit->shapes.items[code - 1].code == code)
        return &unit->shapes.items[code - 1];
    const struct dwarf_shape *const shape = find_shape(unit, code);
    if (!shape)
        cursor_bytes(&reader->bytes, UINT64_MAX);
    return shape;
}

void dwarf_read_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape,
                      struct dwarf_reader *reader, struct dwarf_entry *out)
{
    *out = (struct dwarf_entry){0};
    for (uint32_t i = 0; i < shape->attribute_count; i++) {
        const struct dwarf_attribute *const attribute =
            &unit->attributes.items[shape->first_attribute + i];
        out->fields[attribute->field] = dwarf_read_value(unit->format, attribute->form, reader);
        out->fields[attribute->field].number += (uint64_t)attribute->constant;
    }
}

void dwarf_skip_entry(const struct dwarf_unit *unit, const struct dwarf_shape *shape,
                      struct dwarf_reader *reader)
{
    if (shape->size >= 0) {
        cursor_bytes(&reader->bytes, (uint64_t)shape->size);
        return;
    }
    for (uint32_t i = 0; i < shape->attribute_count; i++)
        dwarf_read_value(unit->format, unit->attributes.items[shape->first_attribute + i].form,
                         reader);
}

bool dwarf_entry_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *out)
{
    if (offset < unit->first_entry || offset >= unit->end)
        return false;
    struct dwarf_reader reader = read_part(&unit->file->sections[DEBUG_INFO], offset,
                                           MIN(unit->end - offset, LONGEST_ENTRY));
    const struct dwarf_shape *const shape = dwarf_read_shape(unit, &reader);
    if (shape)
        dwarf_read_entry(unit, shape, &reader, out);
    return !reader.bytes.failed && shape;
}

static bool read_header(struct dwarf_unit *unit)
{
    struct debug_section *const info = &unit->file->sections[DEBUG_INFO];
    struct dwarf_format *const format = &unit->format;
    struct dwarf_reader header = read_part(info, unit->start, LONGEST_HEADER);
    unit->end = read_length(info, &header, &format->offset_size);
    format->version = cursor_u16(&header.bytes);
    unit->type = format->version >= 5 ? cursor_u8(&header.bytes) : DW_UT_compile;
    if (format->version >= 5)
        format->address_size = cursor_u8(&header.bytes);
    unit->next_shape = cursor_number(&header.bytes, format->offset_size);
    if (format->version < 5)
        format->address_size = cursor_u8(&header.bytes);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->split_id = cursor_u64(&header.bytes);
    unit->first_entry = dwarf_reader_offset(&header);
    return !header.bytes.failed && format->version >= 2 && format->version <= 5 &&
           (format->address_size == 4 || format->address_size == 8) && unit->type != DW_UT_type &&
           unit->type != DW_UT_split_type;
}

bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
                     const uint64_t bases[DEBUG_SECTION_COUNT])
{
    static const uint64_t no_bases[DEBUG_SECTION_COUNT];
    bases = bases ?: no_bases;
    *unit = (struct dwarf_unit){file, offset};
    const bool has_header = read_header(unit);
    unit->next_shape += bases[DEBUG_ABBREV];
    if (!has_header || !dwarf_entry_at(unit, unit->first_entry, &unit->root)) {
        dwarf_unit_deinit(unit);
        return false;
    }
    const struct dwarf_value *const fields = unit->root.fields;
    unit->split_id = unit->split_id ?: fields[FIELD_SPLIT_ID].number;
    unit->str_offsets_base = bases[DEBUG_STR_OFFSETS] + fields[FIELD_STR_OFFSETS_BASE].number;
    unit->rnglists_base = bases[DEBUG_RNGLISTS] + fields[FIELD_RNGLISTS_BASE].number;
    if (unit->type == DW_UT_split_compile) {
        /* Its tables start right after their headers. */
        const uint64_t length_size = unit->format.offset_size == 8 ? 12 : 4;
        unit->str_offsets_base += length_size + 4;
        unit->rnglists_base += length_size + 8;
    }
    return true;
}

void dwarf_unit_deinit(struct dwarf_unit *unit)
{
    vector_deinit(&unit->shapes);
    vector_deinit(&unit->attributes);
    map_deinit(&unit->shapes_out_of_order);
}

struct dwarf_unit *dwarf_file_unit(struct dwarf_file *file, uint64_t offset)
{
    if (offset >= file->sections[DEBUG_INFO].size)
        return NULL;
    struct map_entry *const entry = map_insert(&file->units, offset);
    struct dwarf_unit unit;
    if (!entry->pointer && dwarf_unit_init(&unit, file, offset, NULL)) {
        entry->pointer = memory_copy(&unit, sizeof unit);
        file->bytes_read += MIN(unit.end - offset, FAULT_AROUND_SIZE);
    }
    return entry->pointer;
}

static struct dwarf_unit *unit_holding(struct dwarf_file *file, uint64_t offset)
{
    while (vector_last(&file->unit_starts) <= offset)
        if (!dwarf_file_list_unit(file))
            return NULL;
    return dwarf_file_unit(
        file, file->unit_starts.items[vector_address_rank(&file->unit_starts, offset) - 1]);
}

bool dwarf_follow(struct dwarf_value reference, struct dwarf_unit **unit, uint64_t *offset)
{
    struct dwarf_file *const file = (*unit)->file;
    *offset = reference.number;
    switch (reference.form) {
    case DW_FORM_ref1 ... DW_FORM_ref_udata:
        *offset += (*unit)->start;
        return true;
    case DW_FORM_ref_addr:
        if (*offset < (*unit)->start || *offset >= (*unit)->end)
            *unit = (*unit)->skeleton ? NULL : unit_holding(file, *offset);
        return *unit;
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
        *unit = file->shared ? unit_holding(file->shared, *offset) : NULL;
        return *unit;
    default:
        return false;
    }
}
