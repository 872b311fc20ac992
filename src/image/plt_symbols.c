/* Names such as `puts@plt`: an entry is named after the relocation of the slot it jumps through. */
#include "arch/arch.h"
#include "base/map.h"
#include "base/text.h"
#include "image/range_index.h"
#include "image/symbol_reader.h"

struct plt_reader {
    const struct elf_file *file;
    const struct symbol_list *functions;
    struct cursor jump_relocations;
    struct map relocations; /* slot -> its relocation's bytes */
};

static void index_relocations(struct plt_reader *reader, struct cursor table, bool only_named)
{
    while (table.left >= sizeof(Elf64_Rela)) {
        struct cursor entry = cursor_slice(&table, sizeof(Elf64_Rela));
        const uint8_t *const bytes = entry.at;
        const uint64_t slot = cursor_u64(&entry);
        if (slot != MAP_NO_KEY && (!only_named || ELF64_R_SYM(cursor_u64(&entry))))
            map_insert(&reader->relocations, slot)->pointer = (void *)bytes;
    }
}

static const char *resolver_name(const struct symbol_list *functions, uint64_t address)
{
    const char *name = "";
    for (size_t i = vector_address_rank(functions, address);
         i-- && functions->items[i].address == address;)
        if (functions->items[i].is_indirect)
            name = functions->items[i].name;
    return name;
}

static const char *target_name(const struct plt_reader *reader, const struct plt_stub *stub)
{
    struct cursor lazy = reader->jump_relocations;
    cursor_bytes(&lazy, stub->index * sizeof(Elf64_Rela));
    const uint64_t slot = stub->is_lazy_half ? cursor_u64(&lazy) : stub->slot;
    const void *const bytes = slot == MAP_NO_KEY ? NULL : map_pointer(&reader->relocations, slot);
    if (!bytes)
        return "";
    Elf64_Rela relocation;
    memcpy(&relocation, bytes, sizeof relocation);
    if (ELF64_R_SYM(relocation.r_info))
        return symbols_dynamic_name(reader->file, ELF64_R_SYM(relocation.r_info));
    return resolver_name(reader->functions, (uint64_t)relocation.r_addend);
}

static void read_section(const struct plt_reader *reader, const struct elf_section *section,
                         struct arena *names, struct symbol_list *out)
{
    const size_t first = out->count;
    for (struct cursor code = elf_section_cursor(section); code.left;
         cursor_bytes(&code, PLT_STUB_ALIGNMENT)) {
        const uint64_t address = section->address + (section->size - code.left);
        struct plt_stub stub;
        if (!plt_stub_decode(code, address, &stub))
            continue;
        const char *const target = target_name(reader, &stub);
        if (!*target)
            continue;
        if (out->count > first)
            vector_last(out).size = MIN(vector_last(out).size, address - vector_last(out).address);
        AUTO_FREE char *name = string_format("%s@plt", target);
        vector_push(out, {address, MIN(code.left, PLT_STUB_MAX_SIZE),
                          arena_string(names, name, strlen(name)), .is_local = true});
    }
}

static void read_slots(const struct elf_file *file, const char *section, struct arena *names,
                       struct symbol_list *out)
{
    struct cursor table = elf_section_cursor(elf_file_section(file, section));
    while (table.left >= sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        memcpy(&relocation, cursor_bytes(&table, sizeof relocation), sizeof relocation);
        const uint64_t symbol = ELF64_R_SYM(relocation.r_info);
        const char *const target = symbol ? symbols_dynamic_name(file, symbol) : "";
        if (!*target)
            continue;
        AUTO_FREE char *name = string_format("%s@got", target);
        vector_push(out, {relocation.r_offset, sizeof(uint64_t),
                          arena_string(names, name, strlen(name)), .is_local = true});
    }
}

void symbols_read_slots(const struct elf_file *file, struct arena *names, struct symbol_list *out)
{
    read_slots(file, ".rela.dyn", names, out);
    read_slots(file, ".rela.plt", names, out);
}

static const char *const SECTIONS[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

bool symbols_plt_holds(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++) {
        const struct elf_section *const section = elf_file_section(file, SECTIONS[i]);
        if (section && address - section->address < section->size)
            return true;
    }
    return false;
}

void symbols_read_plt(const struct elf_file *file, const struct symbol_list *functions,
                      struct arena *names, struct symbol_list *out)
{
    struct plt_reader reader = {file, functions,
                                elf_section_cursor(elf_file_section(file, ".rela.plt"))};
    index_relocations(&reader, elf_section_cursor(elf_file_section(file, ".rela.dyn")), true);
    index_relocations(&reader, reader.jump_relocations, false);
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++)
        read_section(&reader, elf_file_section(file, SECTIONS[i]), names, out);
    map_deinit(&reader.relocations);
}
