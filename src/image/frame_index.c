#include "image/frame_index.h"

#include "image/frame_table.h"
#include "image/image_state.h"

#include <dwarf.h>

static bool find_linked(const struct elf_file *file, struct frame_index *out)
{
    const struct elf_segment *const segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    const struct encoded_area header = {elf_file_loaded(file, segment->address), segment->address,
                                        file->word_size};
    struct cursor fields = header.bytes;
    const uint8_t version = cursor_u8(&fields), table_encoding = cursor_u8(&fields),
                  count_encoding = cursor_u8(&fields), entry_encoding = cursor_u8(&fields);
    if (version != 1 || count_encoding != DW_EH_PE_udata4 ||
        entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    encoded_pointer_read(&header, &fields, table_encoding);
    const uint64_t count = cursor_u32(&fields);
    if (fields.failed || count > fields.left / sizeof(struct frame_index_entry))
        return false;
    *out = (struct frame_index){segment->address, count,
                                segment->address + (uint64_t)(fields.at - header.bytes.at)};
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct frame_index_entry *const a = left, *const b = right;
    return COMPARE(a->start, b->start);
}

struct frame_index image_frame_index(struct image *image)
{
    struct frame_index index = {0};
    if (find_linked(image->file, &index))
        return index;
    struct frame_table table = frame_table_open(image->file);
    index.base = table.area.address;
    for (struct frame_record frame; frame_table_next(&table, &frame);) {
        const int64_t start = (int64_t)(frame.start - index.base);
        if (start == (int32_t)start && frame.offset <= INT32_MAX)
            vector_push(&index.built, {(int32_t)start, (int32_t)frame.offset});
    }
    vector_sort(&index.built, compare_entries);
    index.count = index.built.count;
    return index;
}
