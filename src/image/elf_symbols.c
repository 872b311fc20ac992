/* .symtab, and the dynamic symbol table, which is found as the loader finds it: a file needs no
 * section headers to run. */
#include "image/symbol_reader.h"

enum { VERSION_HIDDEN = 0x8000, LONGEST_NAME = 1 << 16 };

struct table {
    struct cursor entries, strings, versions;
};

struct entry {
    uint32_t name;
    uint8_t info;
    uint16_t section;
    uint64_t value, size;
};

static size_t entry_size(const struct elf_file *file)
{
    return file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct entry read_entry(struct cursor *entries, size_t word)
{
    struct entry entry = {.name = cursor_u32(entries)};
    if (word == 4) {
        entry.value = cursor_u32(entries);
        entry.size = cursor_u32(entries);
    }
    entry.info = (uint8_t)cursor_u16(entries);
    entry.section = cursor_u16(entries);
    if (word == 8) {
        entry.value = cursor_u64(entries);
        entry.size = cursor_u64(entries);
    }
    return entry;
}

static struct cursor dynamic_table(const struct elf_file *file, uint64_t tag)
{
    const uint64_t address = elf_file_dynamic(file, tag);
    return address ? elf_file_loaded(file, address) : cursor_over(NULL, 0);
}

/* Only the hash tables tell it. GNU's ends with the chain of its highest bucket. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
    struct cursor hash = dynamic_table(file, DT_HASH);
    if (hash.left)
        return cursor_u64(&hash) >> 32;
    hash = dynamic_table(file, DT_GNU_HASH);
    const uint32_t buckets = cursor_u32(&hash), first = cursor_u32(&hash);
    const uint32_t filter_words = cursor_u32(&hash);
    cursor_bytes(&hash, 4 + filter_words * file->word_size);
    uint64_t last = 0;
    for (uint32_t i = 0; i < buckets && !hash.failed; i++) {
        const uint32_t start = cursor_u32(&hash);
        last = MAX(last, start);
    }
    if (last < first)
        return first;
    cursor_bytes(&hash, (last - first) * 4);
    while (!(cursor_u32(&hash) & 1) && !hash.failed)
        last++;
    return hash.failed ? 0 : last + 1;
}

static bool is_in_code(const struct elf_file *file, const struct entry *entry)
{
    return entry->section < file->sections.count &&
           file->sections.items[entry->section].flags & SHF_EXECINSTR;
}

static bool is_of_kind(const struct elf_file *file, const struct entry *entry,
                       enum symbol_kind kind)
{
    if (entry->section == SHN_UNDEF || entry->section == SHN_ABS)
        return false;
    switch (ELF64_ST_TYPE(entry->info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
        return kind == SYMBOL_FUNCTION || (kind == SYMBOL_LABEL && !entry->size);
    case STT_NOTYPE:
        return kind == (entry->size ? SYMBOL_FUNCTION : SYMBOL_LABEL) && is_in_code(file, entry);
    case STT_OBJECT:
        return kind == SYMBOL_VARIABLE;
    case STT_TLS:
        return kind == SYMBOL_THREAD_VARIABLE;
    default:
        return false;
    }
}

static uint64_t rest_of_section(const struct elf_file *file, const struct entry *entry)
{
    if (!is_in_code(file, entry))
        return 0;
    const struct elf_section *const section = &file->sections.items[entry->section];
    const uint64_t offset = entry->value - section->address;
    return offset < section->size ? section->size - offset : 0;
}

/* Leaves the version out, and tells whether it is one that new programs no longer link to. */
static const char *copy_name(struct cursor strings, uint32_t offset, struct arena *names,
                             bool *is_outdated)
{
    cursor_bytes(&strings, offset);
    strings.left = MIN(strings.left, LONGEST_NAME);
    const char *const name = cursor_string(&strings);
    const size_t length = strcspn(name, "@");
    *is_outdated |= name[length] && name[length + 1] != '@';
    return length ? arena_string(names, name, length) : NULL;
}

static bool is_named(struct cursor strings, uint32_t offset, const char *name)
{
    const size_t size = strlen(name) + 1;
    cursor_bytes(&strings, offset);
    const void *const bytes = cursor_bytes(&strings, size);
    return !strings.failed && memcmp(bytes, name, size) == 0;
}

/* ARM's assemblers mark where code and data begin. */
static bool is_mapping_symbol(const char *name)
{
    return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

static void read_table(const struct elf_file *file, struct table table, struct symbol_choice choice,
                       struct arena *names, struct symbol_list *out)
{
    const enum symbol_kind kind = choice.kind;
    /* Entries may share one long name; that must not multiply the file's size. */
    size_t budget = 16 * (table.strings.left + table.entries.left);
    vector_reserve(out, out->count + table.entries.left / entry_size(file));
    while (table.entries.left >= entry_size(file)) {
        const struct entry entry = read_entry(&table.entries, file->word_size);
        struct image_symbol symbol = {
            .address = entry.value,
            .size = kind == SYMBOL_LABEL ? rest_of_section(file, &entry) : entry.size,
            .is_local = ELF64_ST_BIND(entry.info) == STB_LOCAL,
            .is_indirect = ELF64_ST_TYPE(entry.info) == STT_GNU_IFUNC,
            .is_outdated = cursor_u16(&table.versions) & VERSION_HIDDEN,
        };
        if (!is_of_kind(file, &entry, kind) || symbol.size > UINT64_MAX - symbol.address ||
            symbol.address > choice.last || symbol.address + symbol.size < choice.first)
            continue;
        if (choice.name && !is_named(table.strings, entry.name, choice.name))
            continue;
        symbol.name = copy_name(table.strings, entry.name, names, &symbol.is_outdated);
        if (!symbol.name || (kind == SYMBOL_LABEL && is_mapping_symbol(symbol.name)))
            continue;
        if (__builtin_sub_overflow(budget, strlen(symbol.name), &budget))
            return;
        vector_push(out, symbol);
    }
}

void symbols_read_elf(const struct elf_file *file, struct symbol_choice choice, struct arena *names,
                      struct symbol_list *out)
{
    const struct elf_section *const symbols = elf_file_section(file, ".symtab");
    if (symbols && symbols->link < file->sections.count) {
        const struct elf_section *const strings = &file->sections.items[symbols->link];
        read_table(file, (struct table){elf_section_cursor(symbols), elf_section_cursor(strings)},
                   choice, names, out);
        file_map_shed(&file->map, symbols->bytes, symbols->size);
        file_map_shed(&file->map, strings->bytes, strings->size);
    }
    /* A label reaches to the next symbol, which a table of exports may lack. */
    const struct elf_section *const dynamic = elf_file_section(file, ".dynsym");
    if (choice.kind == SYMBOL_LABEL || (dynamic && !dynamic->bytes))
        return;
    struct table table = {dynamic_table(file, DT_SYMTAB), dynamic_table(file, DT_STRTAB),
                          dynamic_table(file, DT_VERSYM)};
    const uint64_t size = dynamic ? dynamic->size : count_dynamic_symbols(file) * entry_size(file);
    table.entries.left = MIN(table.entries.left, size);
    read_table(file, table, choice, names, out);
}

const char *symbols_dynamic_name(const struct elf_file *file, uint64_t index)
{
    struct cursor entries = dynamic_table(file, DT_SYMTAB);
    struct cursor strings = dynamic_table(file, DT_STRTAB);
    cursor_bytes(&entries, index * entry_size(file));
    cursor_bytes(&strings, cursor_u32(&entries));
    strings.left = MIN(strings.left, LONGEST_NAME);
    return entries.failed ? "" : cursor_string(&strings);
}
