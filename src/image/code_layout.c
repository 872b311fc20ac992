#include "image/code_layout.h"

#include "arch/arch.h"
#include "base/text.h"
#include "image/frame_table.h"
#include "image/image_state.h"

#include <dwarf.h>

static void add_area(struct image *image, struct code_area area, struct code_area_list *out)
{
    size_t available = 0;
    area.bytes = image_bytes_at(image, area.address, &available);
    const bool is_in_order =
        !out->count || area.address >= vector_last(out).address + vector_last(out).size;
    const uint64_t offset = area.address - image->info.text_start;
    if (area.bytes && area.size && area.size <= available && is_in_order &&
        offset < image->info.text_size && area.size <= image->info.text_size - offset)
        vector_push(out, area);
}

void image_code_areas(struct image *image, struct code_area_list *out)
{
    vector_for_each (section, &image->file->sections) {
        const bool is_plt =
            text_starts_with(section->name, ".plt") || text_equal(section->name, ".iplt");
        if (section->flags & SHF_EXECINSTR)
            add_area(image, (struct code_area){section->address, section->size, NULL, is_plt}, out);
    }
    if (out->count)
        return;
    vector_for_each (segment, &image->segments)
        if (segment->is_executable)
            add_area(image, (struct code_area){segment->address, segment->file_size}, out);
}

/* The call-site table of the Itanium C++ ABI, which Rust and C's clean-ups use too. */
static void add_landing_pads(const struct elf_file *file, const struct frame_record *frame,
                             struct address_list *out)
{
    const struct encoded_area area = {elf_file_loaded(file, frame->handlers), frame->handlers,
                                      file->word_size};
    struct cursor header = area.bytes;
    const uint8_t base_encoding = cursor_u8(&header);
    const uint64_t base = base_encoding == DW_EH_PE_omit
                              ? frame->start
                              : encoded_pointer_read(&area, &header, base_encoding);
    if (cursor_u8(&header) != DW_EH_PE_omit)
        cursor_uleb(&header); /* where the types are */
    const uint8_t encoding = cursor_u8(&header);
    for (struct cursor sites = cursor_slice(&header, cursor_uleb(&header)); sites.left;) {
        const uint64_t start = encoded_pointer_read(&area, &sites, encoding);
        encoded_pointer_read(&area, &sites, encoding); /* the length */
        const uint64_t pad = encoded_pointer_read(&area, &sites, encoding);
        cursor_uleb(&sites); /* the action */
        if (start > frame->size)
            return;
        if (pad && !sites.failed)
            vector_push(out, base + pad);
    }
}

/* Whether the rules move the frame's address before they pass the first instruction. */
static bool starts_inside_frame(struct cursor rules)
{
    for (;;) {
        const uint8_t operation = cursor_u8(&rules);
        if ((operation & 0xc0) != DW_CFA_offset)
            return operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_register ||
                   operation == DW_CFA_def_cfa_expression ||
                   (operation == DW_CFA_def_cfa_offset && cursor_uleb(&rules) != ENTRY_CFA_OFFSET);
        cursor_uleb(&rules);
    }
}

void image_unwind_entries(struct image *image, struct address_list *landing_pads,
                          struct address_list *continuations)
{
    struct frame_table table = frame_table_open(image->file);
    for (struct frame_record frame; frame_table_next(&table, &frame);) {
        if (frame.handlers)
            add_landing_pads(image->file, &frame, landing_pads);
        if (starts_inside_frame(frame.rules))
            vector_push(continuations, frame.start);
    }
}

bool image_allows_shadow_stack(struct image *image)
{
    struct cursor note = elf_section_cursor(elf_file_section(image->file, ".note.gnu.property"));
    cursor_bytes(&note, sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU);
    while (note.left) {
        const uint32_t type = cursor_u32(&note);
        const uint64_t size = cursor_u32(&note);
        struct cursor value = cursor_slice(&note, size + -size % sizeof(uint64_t));
        if (type == PROPERTY_OF_FEATURES)
            return cursor_u32(&value) & FEATURE_SHADOW_STACK;
    }
    return !image->file->sections.count; /* the mark cannot be found then */
}
