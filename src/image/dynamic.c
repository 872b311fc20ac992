#include "image/dynamic.h"

#include "arch/arch.h"
#include "base/text.h"
#include "image/image_state.h"

enum { MOST_VERSIONS = 0x8000 };

struct dynamic_symbols {
    struct cursor symbols, strings, version_indexes;
    VECTOR(const char *) versions; /* by index */
};

static struct cursor dynamic_table(const struct elf_file *file, uint64_t tag)
{
    const uint64_t address = elf_file_dynamic(file, tag);
    return address ? elf_file_loaded(file, address) : cursor_over(NULL, 0);
}

static struct cursor sized_table(const struct elf_file *file, uint64_t tag, uint64_t size_tag)
{
    struct cursor table = dynamic_table(file, tag);
    return cursor_slice(&table, elf_file_dynamic(file, size_tag));
}

static struct cursor advanced(struct cursor cursor, uint64_t offset)
{
    cursor_bytes(&cursor, offset);
    return cursor;
}

static bool read_record(struct cursor cursor, void *record, size_t size)
{
    const uint8_t *const bytes = cursor_bytes(&cursor, size);
    if (bytes)
        memcpy(record, bytes, size);
    return bytes;
}

static const char *string_at(struct cursor strings, uint64_t offset)
{
    cursor_bytes(&strings, offset);
    return cursor_string(&strings);
}

static void name_version(struct dynamic_symbols *table, size_t index, uint32_t name)
{
    if (index <= VER_NDX_GLOBAL || index >= MOST_VERSIONS)
        return;
    vector_resize(&table->versions, MAX(table->versions.count, index + 1));
    table->versions.items[index] = string_at(table->strings, name);
}

static void read_defined_versions(struct cursor at, struct dynamic_symbols *table)
{
    Elf64_Verdaux name;
    for (Elf64_Verdef version; read_record(at, &version, sizeof version);
         at = advanced(at, version.vd_next ?: UINT64_MAX))
        if (read_record(advanced(at, version.vd_aux), &name, sizeof name))
            name_version(table, version.vd_ndx, name.vda_name);
}

static void read_needed_versions(struct cursor at, struct dynamic_symbols *table)
{
    size_t count = 0;
    for (Elf64_Verneed library; read_record(at, &library, sizeof library);
         at = advanced(at, library.vn_next ?: UINT64_MAX)) {
        struct cursor entry = advanced(at, library.vn_aux);
        for (Elf64_Vernaux version;
             count++ < MOST_VERSIONS && read_record(entry, &version, sizeof version);
             entry = advanced(entry, version.vna_next ?: UINT64_MAX))
            name_version(table, version.vna_other, version.vna_name);
    }
}

static struct dynamic_symbols symbols_open(const struct elf_file *file)
{
    struct dynamic_symbols table = {dynamic_table(file, DT_SYMTAB), dynamic_table(file, DT_STRTAB),
                                    dynamic_table(file, DT_VERSYM)};
    read_defined_versions(dynamic_table(file, DT_VERDEF), &table);
    read_needed_versions(dynamic_table(file, DT_VERNEED), &table);
    return table;
}

static bool symbol_at(const struct dynamic_symbols *table, uint64_t index, Elf64_Sym *symbol,
                      struct image_export *out)
{
    if (!read_record(advanced(table->symbols, index * sizeof *symbol), symbol, sizeof *symbol))
        return false;
    struct cursor entry = advanced(table->version_indexes, index * sizeof(Elf64_Half));
    const size_t version = cursor_u16(&entry) % MOST_VERSIONS; /* the top bit means hidden */
    const char *const name = version < table->versions.count ? table->versions.items[version] : "";
    *out = (struct image_export){string_at(table->strings, symbol->st_name), name ?: ""};
    return true;
}

static bool next_relocation(struct cursor *table, Elf64_Rela *out)
{
    return read_record(cursor_slice(table, sizeof *out), out, sizeof *out);
}

static void add_imports(const struct dynamic_symbols *table, struct cursor relocations,
                        bool are_stored, struct import_list *out)
{
    Elf64_Sym symbol;
    struct image_export named;
    for (Elf64_Rela relocation; next_relocation(&relocations, &relocation);) {
        const uint64_t type = ELF64_R_TYPE(relocation.r_info);
        if (!(are_stored ? type == RELOCATION_ADDRESS
                         : type == RELOCATION_PLT_SLOT || type == RELOCATION_GOT_SLOT) ||
            !symbol_at(table, ELF64_R_SYM(relocation.r_info), &symbol, &named) || !*named.name)
            continue;
        const bool is_undefined = symbol.st_shndx == SHN_UNDEF;
        if (!are_stored || is_undefined)
            vector_push(out, {relocation.r_offset, named.name, named.version,
                              ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT,
                              is_undefined && symbol.st_value});
    }
}

void image_imports(struct image *image, struct import_list *out)
{
    struct dynamic_symbols table = symbols_open(image->file);
    add_imports(&table, sized_table(image->file, DT_RELA, DT_RELASZ), false, out);
    add_imports(&table, sized_table(image->file, DT_JMPREL, DT_PLTRELSZ), false, out);
    vector_deinit(&table.versions);
}

void image_stored_imports(struct image *image, struct import_list *out)
{
    struct dynamic_symbols table = symbols_open(image->file);
    add_imports(&table, sized_table(image->file, DT_RELA, DT_RELASZ), true, out);
    vector_deinit(&table.versions);
}

/* Only the hash tables tell how many symbols there are. */
static uint64_t symbol_count(const struct elf_file *file)
{
    struct cursor table = dynamic_table(file, DT_GNU_HASH);
    if (!table.left) {
        table = advanced(dynamic_table(file, DT_HASH), sizeof(uint32_t));
        return cursor_u32(&table);
    }
    const uint32_t buckets = cursor_u32(&table), first = cursor_u32(&table);
    const uint64_t filter_words = cursor_u32(&table);
    cursor_bytes(&table, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    uint64_t last = 0;
    for (uint32_t i = 0; i < buckets && !table.failed; i++) {
        const uint32_t chain = cursor_u32(&table);
        last = MAX(last, chain);
    }
    cursor_bytes(&table, (last - first) * sizeof(uint32_t));
    while (!(cursor_u32(&table) & 1) && !table.failed)
        last++;
    return table.failed ? 0 : last + 1;
}

void image_exports(struct image *image, struct export_list *out)
{
    struct dynamic_symbols table = symbols_open(image->file);
    const uint64_t count = symbol_count(image->file);
    Elf64_Sym symbol;
    struct image_export export;
    for (uint64_t i = 1; i < count && symbol_at(&table, i, &symbol, &export); i++)
        if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
            vector_push(out, export);
    vector_deinit(&table.versions);
}

static void add_address(const struct image *image, uint64_t place, uint64_t address,
                        struct map *out)
{
    if (address - image->info.text_start <= image->info.text_size && place != MAP_NO_KEY)
        map_insert(out, place)->value = address;
}

static void add_word_at(const struct image *image, uint64_t place, struct map *out)
{
    struct cursor word = elf_file_loaded(image->file, place);
    add_address(image, place, cursor_u64(&word), out);
}

/* RELR: an even word is a place, and an odd one a bitmap of the 63 places that follow. */
static void add_packed_addresses(const struct image *image, struct map *out)
{
    struct cursor table = sized_table(image->file, DT_RELR, DT_RELRSZ);
    for (uint64_t place = 0; table.left;) {
        const uint64_t word = cursor_u64(&table);
        if (!(word & 1)) {
            add_word_at(image, word, out);
            place = word + sizeof word;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, place += sizeof word)
            if (word >> bit & 1)
                add_word_at(image, place, out);
    }
}

static void add_relocated_addresses(const struct image *image, struct map *out)
{
    const struct elf_file *const file = image->file;
    struct dynamic_symbols table = symbols_open(file);
    struct cursor relocations = sized_table(file, DT_RELA, DT_RELASZ);
    Elf64_Sym symbol;
    struct image_export named;
    for (Elf64_Rela relocation; next_relocation(&relocations, &relocation);) {
        const uint64_t type = ELF64_R_TYPE(relocation.r_info);
        if (type == RELOCATION_RELATIVE || type == RELOCATION_RESOLVED)
            add_address(image, relocation.r_offset, (uint64_t)relocation.r_addend, out);
        else if (type == RELOCATION_ADDRESS &&
                 symbol_at(&table, ELF64_R_SYM(relocation.r_info), &symbol, &named) &&
                 symbol.st_shndx != SHN_UNDEF)
            add_address(image, relocation.r_offset, symbol.st_value + (uint64_t)relocation.r_addend,
                        out);
    }
    vector_deinit(&table.versions);
}

static void add_likely_addresses(const struct image *image, struct cursor data, uint64_t address,
                                 struct map *out)
{
    const uint64_t end = address + data.left;
    for (cursor_bytes(&data, -address % sizeof(uint64_t)); data.left;) {
        const uint64_t place = end - data.left;
        add_address(image, place, cursor_u64(&data), out);
    }
}

void image_stored_addresses(struct image *image, struct map *out)
{
    const struct elf_file *const file = image->file;
    if (image->info.is_position_independent) {
        add_relocated_addresses(image, out);
        add_packed_addresses(image, out);
        return;
    }
    vector_for_each (section, &file->sections)
        if ((section->flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC)
            add_likely_addresses(image, elf_section_cursor(section), section->address, out);
    vector_for_each (segment, &file->segments)
        if (!file->sections.count && segment->type == PT_LOAD)
            add_likely_addresses(image, elf_file_loaded(file, segment->address), segment->address,
                                 out);
}

bool image_has_text_relocations(struct image *image)
{
    return elf_file_dynamic(image->file, DT_FLAGS) & DF_TEXTREL;
}

/* Where the value of the first entry with this tag (and this string, unless NULL) stands, or 0. */
static uint64_t find_entry(const struct elf_file *file, int64_t tag, const char *text)
{
    const struct elf_segment *const segment = elf_file_segment(file, PT_DYNAMIC);
    const struct cursor strings = dynamic_table(file, DT_STRTAB);
    Elf64_Dyn entry;
    for (uint64_t place = segment ? segment->address : 0;
         place && read_record(elf_file_loaded(file, place), &entry, sizeof entry) && entry.d_tag;
         place += sizeof entry)
        if (entry.d_tag == tag && (!text || text_equal(string_at(strings, entry.d_un.d_val), text)))
            return place + offsetof(Elf64_Dyn, d_un);
    return 0;
}

bool image_needs_library(struct image *image, const char *name)
{
    return find_entry(image->file, DT_NEEDED, name);
}

uint64_t image_debug_slot(struct image *image)
{
    return find_entry(image->file, DT_DEBUG, NULL);
}

/* The address of the symbol with that index, if it is a definition of `name`. */
static uint64_t definition_at(const struct dynamic_symbols *table, uint64_t index, const char *name)
{
    Elf64_Sym symbol;
    struct image_export named;
    return symbol_at(table, index, &symbol, &named) && symbol.st_shndx != SHN_UNDEF && named.name &&
                   text_equal(named.name, name)
               ? symbol.st_value
               : 0;
}

static uint64_t find_by_gnu_hash(const struct dynamic_symbols *table, struct cursor words,
                                 const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint64_t bucket_count = cursor_u32(&words), first_hashed = cursor_u32(&words);
    const uint64_t filter_size = cursor_u32(&words) * sizeof(uint64_t);
    const struct cursor buckets = advanced(words, sizeof(uint32_t) + filter_size);
    struct cursor bucket = advanced(buckets, hash % MAX(bucket_count, 1) * sizeof(uint32_t));
    uint64_t index = cursor_u32(&bucket);
    if (!index || index < first_hashed)
        return 0;
    struct cursor chain =
        advanced(buckets, (bucket_count + index - first_hashed) * sizeof(uint32_t));
    for (uint32_t link = 0; !(link & 1) && !chain.failed; index++) {
        link = cursor_u32(&chain);
        const uint64_t address = (link | 1) == (hash | 1) ? definition_at(table, index, name) : 0;
        if (address)
            return address;
    }
    return 0;
}

uint64_t image_find_export(struct image *image, const char *name)
{
    const struct elf_file *const file = image->file;
    const struct dynamic_symbols table = {dynamic_table(file, DT_SYMTAB),
                                          dynamic_table(file, DT_STRTAB)};
    const struct cursor hashes = dynamic_table(file, DT_GNU_HASH);
    if (hashes.left)
        return find_by_gnu_hash(&table, hashes, name);
    /* The older table is rare, and serves here only for its count of symbols. */
    struct cursor header = advanced(dynamic_table(file, DT_HASH), sizeof(uint32_t));
    const uint64_t listed = cursor_u32(&header);
    const uint64_t count = MIN(listed, table.symbols.left / sizeof(Elf64_Sym));
    uint64_t address = 0;
    for (uint64_t index = 0; !address && index < count; index++)
        address = definition_at(&table, index, name);
    return address;
}
