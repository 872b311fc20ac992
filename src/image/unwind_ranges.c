/* The extent of each function that .eh_frame describes. Stripping never removes it. */
#include "image/frame_table.h"
#include "image/symbol_reader.h"

void symbols_read_unwind_table(const struct elf_file *file, struct symbol_list *out)
{
    struct frame_table table = frame_table_open(file);
    for (struct frame_record frame; frame_table_next(&table, &frame);)
        vector_push(out, {.address = frame.start, .size = frame.size, .is_local = true});
    file_map_shed(&file->map, table.area.bytes.at, table.area.bytes.left);
}
