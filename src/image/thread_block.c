#include "image/thread_block.h"

#include "arch/arch.h"
#include "base/cursor.h"

#include <gelf.h>

static bool find_segment(Elf *elf, GElf_Phdr *out)
{
    for (int i = 0; gelf_getphdr(elf, i, out); i++)
        if (out->p_type == PT_TLS)
            return true;
    return false;
}

/* The offset of dynamic symbol `index` in this image's block; false if it is another image's. */
static bool own_offset(const struct image_section *symbols, uint64_t index, uint64_t *out)
{
    struct cursor cursor = cursor_over(symbols->bytes, symbols->bytes ? symbols->size : 0);
    cursor_bytes(&cursor, index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_shndx));
    const uint16_t section = cursor_u16(&cursor);
    *out = cursor_u64(&cursor);
    return !index || (!cursor.failed && section != SHN_UNDEF);
}

/* The loader chooses the place of a library's block, and tells the library through relocations. */
static void find_anchor(struct image *image, struct thread_block *block)
{
    struct image_section relocations = {0}, symbols = {0};
    if (!image_find_section(image, ".rela.dyn", &relocations) || !relocations.bytes)
        return;
    image_find_section(image, ".dynsym", &symbols);
    struct cursor cursor = cursor_over(relocations.bytes, relocations.size);
    while (cursor.left >= sizeof(Elf64_Rela) && block->anchor == ANCHOR_NONE) {
        const uint64_t slot = cursor_u64(&cursor), info = cursor_u64(&cursor),
                       addend = cursor_u64(&cursor);
        const uint64_t type = ELF64_R_TYPE(info);
        uint64_t offset = 0;
        if ((type != RELOCATION_THREAD_OFFSET && type != RELOCATION_THREAD_MODULE) ||
            !own_offset(&symbols, ELF64_R_SYM(info), &offset))
            continue;
        block->anchor = type == RELOCATION_THREAD_OFFSET ? ANCHOR_OFFSET : ANCHOR_MODULE;
        block->slot = slot;
        block->addend = (int64_t) - (offset + addend);
    }
}

struct thread_block image_thread_block(struct image *image)
{
    GElf_Phdr segment;
    if (!image_info(image)->is_native || !find_segment(image_elf(image), &segment))
        return (struct thread_block){0};
    struct thread_block block = {.size = segment.p_memsz};
    find_anchor(image, &block);
    if (block.anchor == ANCHOR_NONE && image_info(image)->is_executable) {
        block.anchor = ANCHOR_FIXED;
        block.addend =
            thread_layout_program_block(segment.p_vaddr, segment.p_memsz, segment.p_align);
    }
    return block;
}
