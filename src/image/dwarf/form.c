#include "image/dwarf/form.h"

#include "base/memory.h"

#include <dwarf.h>

int dwarf_form_size(struct dwarf_format format, uint32_t form)
{
    /* One more than the size, so that 0 can mean that it is not fixed. */
    static const int8_t fixed[] = {
        [DW_FORM_flag_present] = 1, [DW_FORM_implicit_const] = 1, [DW_FORM_data1] = 2,
        [DW_FORM_ref1] = 2,         [DW_FORM_strx1] = 2,          [DW_FORM_addrx1] = 2,
        [DW_FORM_data2] = 3,        [DW_FORM_ref2] = 3,           [DW_FORM_strx2] = 3,
        [DW_FORM_addrx2] = 3,       [DW_FORM_flag] = 2,           [DW_FORM_strx3] = 4,
        [DW_FORM_addrx3] = 4,       [DW_FORM_ref_sup4] = 5,       [DW_FORM_data4] = 5,
        [DW_FORM_ref4] = 5,         [DW_FORM_strx4] = 5,          [DW_FORM_addrx4] = 5,
        [DW_FORM_data8] = 9,        [DW_FORM_ref8] = 9,           [DW_FORM_ref_sig8] = 9,
        [DW_FORM_ref_sup8] = 9,     [DW_FORM_data16] = 17,
    };
    switch (form) {
    case DW_FORM_addr:
        return format.address_size;
    case DW_FORM_ref_addr:
        return format.version == 2 ? format.address_size : format.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return format.offset_size;
    default:
        return form < COUNT_OF(fixed) ? fixed[form] - 1 : -1;
    }
}

static uint64_t read_varying(uint32_t form, struct dwarf_reader *reader)
{
    struct cursor *const bytes = &reader->bytes;
    const uint64_t offset = dwarf_reader_offset(reader);
    switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return dwarf_uleb(bytes);
    case DW_FORM_sdata:
        return (uint64_t)cursor_sleb(bytes);
    case DW_FORM_string:
        cursor_string(bytes);
        return offset;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_bytes(bytes, dwarf_uleb(bytes));
        return 0;
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
        cursor_bytes(bytes, cursor_number(bytes, form == DW_FORM_block1   ? 1
                                                 : form == DW_FORM_block2 ? 2
                                                                          : 4));
        return 0;
    default:
        cursor_bytes(bytes, UINT64_MAX);
        return 0;
    }
}

struct dwarf_value dwarf_read_value(struct dwarf_format format, uint32_t form,
                                    struct dwarf_reader *reader)
{
    if (form == DW_FORM_indirect)
        form = (uint32_t)dwarf_uleb(&reader->bytes);
    const int size = dwarf_form_size(format, form);
    switch (size) {
    case -1:
        return (struct dwarf_value){read_varying(form, reader), form};
    case 1:
        return (struct dwarf_value){cursor_u8(&reader->bytes), form};
    case 4:
        return (struct dwarf_value){cursor_u32(&reader->bytes), form};
    case 16:
        cursor_bytes(&reader->bytes, 16);
        return (struct dwarf_value){0, form};
    default:
        return (struct dwarf_value){cursor_number(&reader->bytes, (size_t)size), form};
    }
}
