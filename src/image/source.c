#include "image/source.h"

#include "image/image_state.h"

struct source_tables {
    struct source_frame frame;
};

void source_tables_destroy(struct source_tables *tables)
{
    free(tables);
}

size_t image_source_frames(struct image *image, uint64_t address, const struct source_frame **out)
{
    Dwarf_Die unit;
    int number = 0;
    if (!image_dwarf(image) || !dwarf_addrdie(image->dwarf, address, &unit))
        return 0;
    Dwarf_Line *const line = dwarf_getsrc_die(&unit, address);
    if (dwarf_lineno(line, &number) != 0)
        return 0;
    if (!image->source)
        image->source = memory_zeroed(1, sizeof *image->source);
    image->source->frame =
        (struct source_frame){.file = dwarf_linesrc(line, NULL, NULL), .line = (uint32_t)number};
    *out = &image->source->frame;
    return 1;
}

uint64_t image_source_unit(struct image *image, uint64_t address)
{
    Dwarf_Die unit;
    return image_dwarf(image) && dwarf_addrdie(image->dwarf, address, &unit)
               ? dwarf_dieoffset(&unit)
               : 0;
}

void image_source_trim(struct image *image)
{
    source_tables_destroy(TAKE(image->source));
}
