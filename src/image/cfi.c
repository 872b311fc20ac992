#include "image/cfi.h"

#include "base/memory.h"
#include "image/debug_file.h"

#include <dwarf.h>

void cfi_reader_init(struct cfi_reader *reader, struct image *image)
{
    *reader = (struct cfi_reader){.image = image, .eh_frame = dwarf_getcfi_elf(image_elf(image))};
}

void cfi_reader_deinit(struct cfi_reader *reader)
{
    free(reader->frame);
    if (reader->eh_frame)
        dwarf_cfi_end(reader->eh_frame);
    *reader = (struct cfi_reader){0};
}

static bool find_frame(struct cfi_reader *reader, uint64_t address)
{
    free(TAKE(reader->frame));
    if (dwarf_cfi_addrframe(reader->eh_frame, address, &reader->frame) == 0)
        return true;
    if (!reader->debug_frame_was_sought && image_has_debug_section(reader->image, ".debug_frame"))
        reader->debug_frame = dwarf_getcfi(image_dwarf(reader->image));
    reader->debug_frame_was_sought = true;
    return dwarf_cfi_addrframe(reader->debug_frame, address, &reader->frame) == 0;
}

static struct cfi_register read_register(Dwarf_Frame *frame, unsigned number, Dwarf_Op scratch[3],
                                         bool *failed)
{
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    *failed |= dwarf_frame_register(frame, (int)number, scratch, &operations, &count) != 0;
    if (!count)
        return (struct cfi_register){.recovery = operations ? CFI_UNDEFINED : CFI_UNCHANGED};
    if (operations[0].atom == DW_OP_call_frame_cfa && count == 1)
        return (struct cfi_register){.recovery = CFI_AT_OFFSET};
    if (operations[0].atom == DW_OP_call_frame_cfa && count == 2 &&
        operations[1].atom == DW_OP_plus_uconst)
        return (struct cfi_register){CFI_AT_OFFSET, (int64_t)operations[1].number};
    return (struct cfi_register){.recovery = CFI_EXPRESSION, .expression = {operations, count}};
}

bool cfi_reader_row(struct cfi_reader *reader, uint64_t address, unsigned register_count,
                    struct cfi_row *out)
{
    if (!find_frame(reader, address))
        return false;
    Dwarf_Op *cfa = NULL;
    const int return_register = dwarf_frame_info(reader->frame, NULL, NULL, &out->is_signal_frame);
    bool failed = return_register < 0 || (unsigned)return_register >= register_count ||
                  dwarf_frame_cfa(reader->frame, &cfa, &out->cfa.count) != 0;
    out->cfa.operations = cfa;
    out->return_register = (unsigned)return_register;
    for (unsigned i = 0; i < register_count && !failed; i++)
        out->registers[i] = read_register(reader->frame, i, out->scratch[i], &failed);
    return !failed;
}
