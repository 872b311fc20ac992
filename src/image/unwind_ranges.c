/* The extent of each function that .eh_frame describes. Stripping never removes it. */
#include "image/symbol_reader.h"

#include <dwarf.h>

struct frame_table {
    struct cursor bytes;
    uint64_t address;
    size_t word_size;
};

static uint64_t read_pointer(const struct frame_table *table, struct cursor *cursor,
                             uint8_t encoding)
{
    static const uint8_t sizes[8] = {[DW_EH_PE_udata2] = 2, 4, 8};
    const uint64_t place = table->address + (uint64_t)(cursor->at - table->bytes.at);
    const size_t size = sizes[encoding & 7] ?: table->word_size;
    uint64_t value;
    if ((encoding & 7) == DW_EH_PE_uleb128) {
        value = encoding & DW_EH_PE_signed ? (uint64_t)cursor_sleb(cursor) : cursor_uleb(cursor);
    } else {
        const uint64_t sign = encoding & DW_EH_PE_signed ? UINT64_C(1) << (8 * size - 1) : 0;
        value = (cursor_number(cursor, size) ^ sign) - sign;
    }
    return (encoding & 0x70) == DW_EH_PE_pcrel ? place + value : value;
}

static struct cursor next_record(struct cursor *records)
{
    const uint32_t length = cursor_u32(records);
    return cursor_slice(records, length == UINT32_MAX ? cursor_u64(records) : length);
}

/* How the functions under the common record at `offset` write their addresses. */
static uint8_t address_encoding(const struct frame_table *table, uint64_t offset)
{
    struct cursor records = table->bytes;
    cursor_bytes(&records, offset);
    struct cursor record = next_record(&records);
    record.left = MIN(record.left, 64);
    if (cursor_u32(&record) != 0 || record.failed)
        return DW_EH_PE_omit;
    const uint8_t version = cursor_u8(&record);
    const char *letters = cursor_string(&record);
    cursor_uleb(&record); /* the alignments of code and data, and the return column */
    cursor_sleb(&record);
    (void)(version == 1 ? cursor_u8(&record) : cursor_uleb(&record));
    for (; *letters && !record.failed; letters++) {
        if (*letters == 'R')
            return cursor_u8(&record);
        if (*letters == 'z' || *letters == 'L')
            cursor_uleb(&record);
        else if (*letters == 'P')
            read_pointer(table, &record, cursor_u8(&record));
    }
    return record.failed ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

static struct frame_table find_table(const struct elf_file *file)
{
    const struct elf_section *const section = elf_file_section(file, ".eh_frame");
    if (section)
        return (struct frame_table){elf_section_cursor(section), section->address, file->word_size};
    const struct elf_segment *const segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return (struct frame_table){0};
    const struct frame_table header = {elf_file_loaded(file, segment->address), segment->address,
                                       file->word_size};
    struct cursor fields = header.bytes;
    const uint8_t encoding = (uint8_t)(cursor_u32(&fields) >> 8);
    const uint64_t address = read_pointer(&header, &fields, encoding);
    return (struct frame_table){elf_file_loaded(file, address), address, file->word_size};
}

void symbols_read_unwind_table(const struct elf_file *file, struct symbol_list *out)
{
    const struct frame_table table = find_table(file);
    uint64_t known_common = UINT64_MAX;
    uint8_t encoding = DW_EH_PE_omit;
    struct cursor records = table.bytes;
    for (struct cursor record; (record = next_record(&records)).left;) {
        const uint64_t offset = (uint64_t)(record.at - table.bytes.at);
        const uint32_t distance = cursor_u32(&record);
        if (!distance)
            continue;
        if (offset - distance != known_common)
            encoding = address_encoding(&table, known_common = offset - distance);
        const uint64_t start = read_pointer(&table, &record, encoding);
        const uint64_t size = read_pointer(&table, &record, encoding & 7);
        if (encoding != DW_EH_PE_omit && !record.failed && start && start + size > start)
            vector_push(out, {.address = start, .size = size, .is_local = true});
    }
    file_map_shed(&file->map, table.bytes.at, table.bytes.left);
}
