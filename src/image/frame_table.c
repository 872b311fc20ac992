#include "image/frame_table.h"

#include <dwarf.h>

uint64_t encoded_pointer_read(const struct encoded_area *area, struct cursor *cursor,
                              uint8_t encoding)
{
    static const uint8_t sizes[8] = {[DW_EH_PE_udata2] = 2, 4, 8};
    const uint64_t place = area->address + (uint64_t)(cursor->at - area->bytes.at);
    const size_t size = sizes[encoding & 7] ?: area->word_size;
    uint64_t value;
    if ((encoding & 7) == DW_EH_PE_uleb128) {
        value = encoding & DW_EH_PE_signed ? (uint64_t)cursor_sleb(cursor) : cursor_uleb(cursor);
    } else {
        const uint64_t sign = encoding & DW_EH_PE_signed ? UINT64_C(1) << (8 * size - 1) : 0;
        value = (cursor_number(cursor, size) ^ sign) - sign;
    }
    return value && (encoding & 0x70) == DW_EH_PE_pcrel ? place + value : value;
}

static struct cursor next_record(struct cursor *records)
{
    const uint32_t length = cursor_u32(records);
    return cursor_slice(records, length == UINT32_MAX ? cursor_u64(records) : length);
}

static struct frame_format read_format(const struct encoded_area *area, uint64_t offset)
{
    static const struct frame_format unreadable = {DW_EH_PE_omit, DW_EH_PE_omit};
    struct cursor records = area->bytes;
    cursor_bytes(&records, offset);
    struct cursor record = next_record(&records);
    record.left = MIN(record.left, 64);
    if (cursor_u32(&record) != 0)
        return unreadable;
    const uint8_t version = cursor_u8(&record);
    const char *letters = cursor_string(&record);
    struct frame_format format = {DW_EH_PE_absptr, DW_EH_PE_omit, *letters == 'z'};
    cursor_uleb(&record); /* the alignments of code and data, and the return column */
    cursor_sleb(&record);
    (void)(version == 1 ? cursor_u8(&record) : cursor_uleb(&record));
    for (; *letters; letters++) {
        if (*letters == 'z')
            cursor_uleb(&record);
        else if (*letters == 'R')
            format.address_encoding = cursor_u8(&record);
        else if (*letters == 'L')
            format.handlers_encoding = cursor_u8(&record);
        else if (*letters == 'P')
            encoded_pointer_read(area, &record, cursor_u8(&record));
    }
    return record.failed ? unreadable : format;
}

static struct encoded_area find_table(const struct elf_file *file)
{
    const struct elf_section *const section = elf_file_section(file, ".eh_frame");
    if (section)
        return (struct encoded_area){elf_section_cursor(section), section->address,
                                     file->word_size};
    const struct elf_segment *const segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return (struct encoded_area){0};
    const struct encoded_area header = {elf_file_loaded(file, segment->address), segment->address,
                                        file->word_size};
    struct cursor fields = header.bytes;
    const uint8_t encoding = (uint8_t)(cursor_u32(&fields) >> 8);
    const uint64_t address = encoded_pointer_read(&header, &fields, encoding);
    return (struct encoded_area){elf_file_loaded(file, address), address, file->word_size};
}

struct frame_table frame_table_open(const struct elf_file *file)
{
    const struct encoded_area area = find_table(file);
    return (struct frame_table){area, area.bytes, UINT64_MAX, {DW_EH_PE_omit}};
}

static bool read_record(const struct frame_table *table, struct cursor record,
                        struct frame_record *out)
{
    const struct frame_format format = table->format;
    out->start = encoded_pointer_read(&table->area, &record, format.address_encoding);
    out->size = encoded_pointer_read(&table->area, &record, format.address_encoding & 7);
    const bool is_whole = format.address_encoding != DW_EH_PE_omit && !record.failed;
    struct cursor extra = cursor_slice(&record, format.has_augmentation ? cursor_uleb(&record) : 0);
    out->handlers = format.handlers_encoding == DW_EH_PE_omit || !extra.left
                        ? 0
                        : encoded_pointer_read(&table->area, &extra, format.handlers_encoding);
    out->rules = record;
    return is_whole && out->start && out->start + out->size > out->start;
}

bool frame_table_next(struct frame_table *table, struct frame_record *out)
{
    for (struct cursor record; (record = next_record(&table->unread)).left;) {
        const uint64_t offset = (uint64_t)(record.at - table->area.bytes.at);
        const uint32_t distance = cursor_u32(&record);
        if (!distance)
            continue;
        if (offset - distance != table->format_offset)
            table->format = read_format(&table->area, table->format_offset = offset - distance);
        out->offset = offset - sizeof(uint32_t);
        if (read_record(table, record, out))
            return true;
    }
    return false;
}
