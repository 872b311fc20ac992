/* A table is stored as a `struct stored_header`, its symbols, and their names. */
#include "symbolize/kernel_symbols.h"

#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "image/elf_file.h"
#include "image/range_index.h"
#include "symbolize/hex_field.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    LARGEST_LIST = 1 << 30,
    /* The list has no sizes. Outside the kernel's own code, gaps may hold anything. */
    LARGEST_MODULE_FUNCTION = 64 * 1024,
};

struct stored_header {
    char key[48]; /* the version of this format, and the boot's id */
    uint64_t count, names_size, text_start, text_end;
};

struct table_builder {
    VECTOR(struct kernel_symbol) symbols;
    VECTOR(char) names;
    struct stored_header header;
    uint32_t module; /* of the line before */
};

static uint32_t add_name(struct table_builder *builder, const char *name)
{
    const size_t offset = builder->names.count, size = strlen(name) + 1;
    vector_resize(&builder->names, offset + size);
    memcpy(builder->names.items + offset, name, size);
    return (uint32_t)offset;
}

static bool ends_code(const char *name)
{
    return text_equal(name, "_etext") || text_equal(name, "_einittext");
}

/* `ADDRESS TYPE NAME`, and for a module a tab and `[MODULE]`. */
static void parse_line(struct table_builder *builder, char *line)
{
    uint64_t address;
    if (!hex_field_read(&line, &address) || !address || !line[0] || line[1] != ' ')
        return;
    const bool is_code = strchr("tTwW", line[0]);
    char *rest = line + 2;
    const char *const name = strsep(&rest, "\t");
    const char *const module = rest && *rest++ == '[' ? strsep(&rest, "]") : "";
    if (!*module && text_equal(name, "_stext"))
        builder->header.text_start = address;
    if (!*module && text_equal(name, "_etext"))
        builder->header.text_end = address;
    /* The padding before each function has a symbol too. */
    if (text_starts_with(name, "__pfx_") || (!is_code && !*module && !ends_code(name)))
        return;
    if (!text_equal(module, builder->names.items + builder->module))
        builder->module = *module ? add_name(builder, module) : 0;
    const uint32_t offset = is_code && !ends_code(name) ? add_name(builder, name) : 0;
    vector_push(&builder->symbols, {address, offset, builder->module});
}

/* Of several names for one address, the one with the fewest leading underscores stays. */
static void drop_aliases(struct table_builder *builder)
{
    struct kernel_symbol *const symbols = builder->symbols.items;
    const char *const names = builder->names.items;
    size_t kept = 0;
    for (size_t i = 0; i < builder->symbols.count; i++) {
        if (!kept || symbols[kept - 1].address != symbols[i].address)
            symbols[kept++] = symbols[i];
        else if (symbols[i].name &&
                 (!symbols[kept - 1].name || strspn(names + symbols[i].name, "_") <
                                                 strspn(names + symbols[kept - 1].name, "_")))
            symbols[kept - 1] = symbols[i];
    }
    builder->symbols.count = kept;
}

static bool use_storage(struct kernel_symbols *symbols)
{
    struct cursor stored = cursor_over(symbols->storage.bytes, symbols->storage.size);
    const struct stored_header *const header = (const void *)cursor_bytes(&stored, sizeof *header);
    if (!header || header->count > stored.left)
        return false;
    const void *const items = cursor_bytes(&stored, header->count * sizeof symbols->items[0]);
    if (!stored.left || stored.left != header->names_size || stored.at[stored.left - 1])
        return false;
    *symbols = (struct kernel_symbols){items,           header->count,      (const char *)stored.at,
                                       stored.left,     header->text_start, header->text_end,
                                       symbols->storage};
    return true;
}

void kernel_symbols_parse(struct kernel_symbols *symbols, char *text)
{
    struct table_builder builder = {0};
    add_name(&builder, "");
    while (text)
        parse_line(&builder, strsep(&text, "\n"));
    vector_sort_by_address(&builder.symbols);
    drop_aliases(&builder);
    builder.header.count = builder.symbols.count;
    builder.header.names_size = builder.names.count;

    const size_t symbols_size = builder.symbols.count * sizeof symbols->items[0];
    const size_t size = sizeof builder.header + symbols_size + builder.names.count;
    char *const bytes = memory_resize(NULL, size, 1);
    char *next = mempcpy(bytes, &builder.header, sizeof builder.header);
    if (symbols_size)
        next = mempcpy(next, builder.symbols.items, symbols_size);
    memcpy(next, builder.names.items, builder.names.count);
    vector_deinit(&builder.symbols);
    vector_deinit(&builder.names);
    *symbols = (struct kernel_symbols){0};
    file_map_adopt(&symbols->storage, bytes, size);
    use_storage(symbols);
}

static char *read_whole(const char *path, size_t *size)
{
    char *text = NULL;
    struct error *const error = file_read(path, LARGEST_LIST, &text, size);
    if (!error)
        return text;
    error_destroy(error);
    return NULL;
}

static bool is_own(const char *path)
{
    struct stat status;
    return path && *path == '/' && stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* NULL if the user has no place of their own: sudo may keep somebody else's HOME. */
static char *cache_path(void)
{
    const char *const home = getenv("HOME"), *const chosen = getenv("XDG_CACHE_HOME");
    AUTO_FREE char *base = is_own(chosen) ? string_copy(chosen)
                           : is_own(home) ? string_format("%s/.cache", home)
                                          : NULL;
    if (!base)
        return NULL;
    AUTO_FREE char *directory = string_format("%s/profkit", base);
    mkdir(base, 0700);
    mkdir(directory, 0700);
    return is_own(directory) ? string_format("%s/kernel-symbols", directory) : NULL;
}

static bool read_cache(struct kernel_symbols *symbols, const char *path, const char *key)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
           file_map_init(&symbols->storage, fd, (size_t)status.st_size) == 0 &&
           use_storage(symbols) && memcmp(symbols->storage.bytes, key, strlen(key)) == 0;
}

static void write_cache(struct kernel_symbols *symbols, const char *path, const char *key)
{
    memcpy(symbols->storage.bytes, key, strlen(key) + 1);
    struct output_file file;
    struct error *error = output_file_open(path, 0600, &file);
    if (!error) {
        fwrite(symbols->storage.bytes, 1, symbols->storage.size, file.stream);
        error = output_file_commit(&file);
    }
    error_destroy(error); /* the next run is only slower */
}

void kernel_symbols_load_all(struct kernel_symbols *symbols)
{
    AUTO_FREE char *list = read_whole("/proc/kallsyms", NULL);
    kernel_symbols_parse(symbols, list);
}

bool kernel_symbols_load(struct kernel_symbols *symbols)
{
    AUTO_FREE char *boot = read_whole("/proc/sys/kernel/random/boot_id", NULL);
    AUTO_FREE char *key = string_format("1 %.36s", boot ?: "");
    AUTO_FREE char *path = boot ? cache_path() : NULL;
    *symbols = (struct kernel_symbols){0};
    if (path && read_cache(symbols, path, key))
        return true;
    kernel_symbols_deinit(symbols);
    kernel_symbols_load_all(symbols);
    if (path && symbols->text_end)
        write_cache(symbols, path, key);
    return false;
}

static const char *name_at(const struct kernel_symbols *symbols, uint32_t offset)
{
    return offset < symbols->names_size ? symbols->names + offset : "";
}

static uint64_t size_of(const struct kernel_symbols *symbols, size_t index)
{
    const struct kernel_symbol *const symbol = &symbols->items[index];
    const uint64_t next = index + 1 < symbols->count ? symbol[1].address : UINT64_MAX;
    const bool is_bounded = !symbol->module && symbol->address < symbols->text_end;
    return MIN(next - symbol->address, is_bounded ? UINT64_MAX : LARGEST_MODULE_FUNCTION);
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                         struct image_symbol *out, const char **module)
{
    const size_t rank = vector_address_rank(symbols, address);
    if (!rank)
        return false;
    const struct kernel_symbol *const symbol = &symbols->items[rank - 1];
    *out = (struct image_symbol){symbol->address, size_of(symbols, rank - 1),
                                 name_at(symbols, symbol->name)};
    *module = name_at(symbols, symbol->module);
    return *out->name && address - out->address < out->size;
}

void kernel_symbols_module_range(const struct kernel_symbols *symbols, const char *module,
                                 uint64_t *start, uint64_t *end)
{
    *start = *end = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        const struct kernel_symbol *const symbol = &symbols->items[i];
        if (symbol->name && symbol->module &&
            text_equal(name_at(symbols, symbol->module), module)) {
            *start = *start ?: symbol->address;
            *end = symbol->address + size_of(symbols, i);
        }
    }
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
    file_map_deinit(&symbols->storage);
    *symbols = (struct kernel_symbols){0};
}

char *kernel_build_id(const char *module)
{
    AUTO_FREE char *path = *module
                               ? string_format("/sys/module/%s/notes/.note.gnu.build-id", module)
                               : string_copy("/sys/kernel/notes");
    size_t size = 0;
    AUTO_FREE char *notes = read_whole(path, &size);
    char build_id[BUILD_ID_TEXT_SIZE] = "";
    elf_notes_build_id(cursor_over(notes, notes ? size : 0), 4, build_id);
    return string_copy(build_id);
}
