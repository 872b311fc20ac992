#include "image/symbols.h"

#include "base/text.h"
#include "image/debug_file.h"
#include "image/go_table.h"
#include "image/image_state.h"
#include "image/range_index.h"
#include "image/symbol_reader.h"

#include <inttypes.h>

enum table_name {
    FUNCTIONS,
    LABELS,
    VARIABLES,
    THREAD_VARIABLES,
    UNWIND_RANGES,
    PLT,
    SLOTS,
    TABLE_COUNT
};

enum { REGION_SIZE = 2 << 20, MOST_REGIONS = 32, LARGE_TABLE_SIZE = 1 << 20 };

struct symbol_table {
    bool is_loaded, is_indexed;
    struct symbol_list list;
    struct range_index index; /* valued by position in `list`, so the innermost symbol wins */
};

/* The functions in one part of the image. */
struct region {
    uint64_t start;
    struct symbol_table table;
};

struct symbol_tables {
    struct symbol_table tables[TABLE_COUNT];
    struct region regions[MOST_REGIONS];
    struct arena names;
};

static void table_deinit(struct symbol_table *table)
{
    vector_deinit(&table->list);
    range_index_deinit(&table->index);
}

void symbol_tables_destroy(struct symbol_tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        table_deinit(&tables->tables[i]);
    for (size_t i = 0; i < MOST_REGIONS; i++)
        table_deinit(&tables->regions[i].table);
    arena_deinit(&tables->names);
    free(tables);
}

static struct symbol_tables *tables_of(struct image *image)
{
    if (!image->symbols)
        image->symbols = memory_zeroed(1, sizeof *image->symbols);
    return image->symbols;
}

/* Puts `free` before `cfree`, `__libc_free` and `__GI___libc_free`. */
static int compare_aliases(const void *left, const void *right)
{
    const struct image_symbol *const a = left, *const b = right;
    return COMPARE(!a->size, !b->size)                             ?:
           COMPARE(a->is_local, b->is_local)                       ?:
           COMPARE(a->is_outdated, b->is_outdated)                 ?:
           COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))     ?:
           COMPARE(strlen(a->name), strlen(b->name))               ?: strcmp(a->name, b->name);
}

static int compare_names(const void *left, const void *right)
{
    const struct image_symbol *const a = left, *const b = right;
    return strcmp(a->name, b->name) ?: compare_aliases(a, b);
}

/* Moves the aliases of one address to `to`, each name once, and returns their number. */
static size_t order_aliases(struct image_symbol *to, struct image_symbol *aliases, size_t count)
{
    qsort(aliases, count, sizeof *aliases, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || !text_equal(aliases[i].name, to[kept - 1].name))
            to[kept++] = aliases[i];
    qsort(to, kept, sizeof *to, compare_aliases);
    return kept;
}

static void read_named(struct image *image, struct symbol_choice choice, struct symbol_list *list)
{
    const enum symbol_kind kind = choice.kind;
    struct arena *const names = &tables_of(image)->names;
    struct elf_file *const debug_file = image_debug_file(image);
    const bool has_debug_symbols =
        elf_file_section(debug_file, ".symtab") && elf_file_is_intact(debug_file);
    if (has_debug_symbols)
        symbols_read_elf(debug_file, choice, names, list);
    if (image_is_intact(image)) {
        symbols_read_elf(image->file, choice, names, list);
        struct elf_file *const mini =
            has_debug_symbols || kind == SYMBOL_LABEL ? NULL : image_unpack_mini_debug_info(image);
        if (mini)
            symbols_read_elf(mini, choice, names, list);
        elf_file_destroy(mini);
        struct go_table go_table;
        if (kind == SYMBOL_FUNCTION && !image_has_debug_section(image, ".symtab") &&
            go_table_init(&go_table, image->file))
            go_table_functions(&go_table, names, list);
    }
    vector_sort_by_address(list);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && list->items[end].address == list->items[first].address)
            end++;
        kept += order_aliases(list->items + kept, list->items + first, end - first);
    }
    list->count = kept;
}

static struct symbol_table *load(struct image *image, enum table_name name)
{
    static const enum symbol_kind kinds[] = {
        [FUNCTIONS] = SYMBOL_FUNCTION,
        [LABELS] = SYMBOL_LABEL,
        [VARIABLES] = SYMBOL_VARIABLE,
        [THREAD_VARIABLES] = SYMBOL_THREAD_VARIABLE,
    };
    struct symbol_table *const table = &tables_of(image)->tables[name];
    if (table->is_loaded)
        return table;
    table->is_loaded = true;
    if (name < COUNT_OF(kinds))
        read_named(image, (struct symbol_choice){kinds[name], 0, UINT64_MAX}, &table->list);
    else if (name == UNWIND_RANGES && image_is_intact(image))
        symbols_read_unwind_table(image->file, &table->list);
    else if (name == PLT && image->info.is_native && image_is_intact(image))
        symbols_read_plt(image->file, &load(image, FUNCTIONS)->list, &image->symbols->names,
                         &table->list);
    else if (name == SLOTS && image->info.is_native && image_is_intact(image))
        symbols_read_slots(image->file, &image->symbols->names, &table->list);
    vector_sort_by_address(&table->list);
    return table;
}

static struct image_symbols list_of(struct image *image, enum table_name name)
{
    const struct symbol_list *const list = &load(image, name)->list;
    return (struct image_symbols){list->items, list->count};
}

struct image_symbols image_functions(struct image *image)
{
    return list_of(image, FUNCTIONS);
}

struct image_symbols image_variables(struct image *image)
{
    return list_of(image, VARIABLES);
}

struct image_symbols image_thread_variables(struct image *image)
{
    return list_of(image, THREAD_VARIABLES);
}

struct image_symbols image_unwind_ranges(struct image *image)
{
    return list_of(image, UNWIND_RANGES);
}

static bool find_in(struct symbol_table *table, uint64_t address, struct image_symbol *out)
{
    const struct image_symbol *const symbols = table->list.items;
    if (!table->is_indexed) {
        table->is_indexed = true;
        vector_reserve(&table->index.ranges, table->list.count);
        for (uint32_t i = 0; i < table->list.count; i++)
            if (i == 0 || symbols[i].address != symbols[i - 1].address)
                range_index_add(&table->index, symbols[i].address,
                                symbols[i].address + symbols[i].size, i);
        range_index_seal(&table->index);
    }
    const struct indexed_range *const range = range_index_find(&table->index, address);
    if (range)
        *out = symbols[range->value];
    return range;
}

static bool find(struct image *image, enum table_name name, uint64_t address,
                 struct image_symbol *out)
{
    return find_in(load(image, name), address, out);
}

/* Ends `symbol` where the next entry of another table starts. */
static void cut_at_next(const struct symbol_table *table, struct image_symbol *symbol)
{
    const struct symbol_list *const list = &table->list;
    const size_t next = vector_address_rank(list, symbol->address);
    if (next < list->count)
        symbol->size = MIN(symbol->size, list->items[next].address - symbol->address);
}

/* Assembly often gives no size. In a full symbol table the next symbol ends such a function. */
static bool find_label(struct image *image, const struct symbol_table *functions, uint64_t address,
                       struct image_symbol *out)
{
    struct image_symbol label;
    if (!find(image, LABELS, address, &label))
        return false;
    cut_at_next(load(image, LABELS), &label);
    cut_at_next(functions, &label);
    cut_at_next(load(image, UNWIND_RANGES), &label);
    if (address - label.address >= label.size)
        return false;
    *out = label;
    return true;
}

/* The best name of a symbol that starts exactly at `address`, or NULL. */
static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol_list *const list = &table->list;
    const size_t first = vector_address_rank(list, address - 1);
    return first < list->count && list->items[first].address == address ? list->items[first].name
                                                                        : NULL;
}

/* For code that no symbol of `functions` covers. */
static bool find_unsized(struct image *image, const struct symbol_table *functions,
                         uint64_t address, struct image_symbol *out)
{
    if (!find(image, UNWIND_RANGES, address, out))
        return find_label(image, functions, address, out);
    out->name = name_at(functions, out->address) ?: name_at(load(image, LABELS), out->address);
    return true;
}

bool image_function_at(struct image *image, uint64_t address, struct image_symbol *out)
{
    return find(image, PLT, address, out) || find(image, FUNCTIONS, address, out) ||
           find_unsized(image, load(image, FUNCTIONS), address, out);
}

/* NULL if there is no room for another. */
static struct region *region_at(struct image *image, uint64_t address)
{
    const uint64_t start = address - address % REGION_SIZE;
    for (size_t i = 0; i < MOST_REGIONS; i++) {
        struct region *const region = &tables_of(image)->regions[i];
        if (!region->table.is_loaded) {
            *region = (struct region){start, {.is_loaded = true}};
            read_named(image,
                       (struct symbol_choice){SYMBOL_FUNCTION, start, start + (REGION_SIZE - 1)},
                       &region->table.list);
        }
        if (region->start == start)
            return region;
    }
    return NULL;
}

bool image_function_promptly(struct image *image, uint64_t address, struct image_symbol *out)
{
    const struct elf_section *const symbols =
        elf_file_section(image->file, ".symtab")
            ?: elf_file_section(image_debug_file(image), ".symtab");
    const bool is_dear = symbols && symbols->size > LARGE_TABLE_SIZE &&
                         !tables_of(image)->tables[FUNCTIONS].is_loaded;
    struct region *const region =
        is_dear && !symbols_plt_holds(image->file, address) ? region_at(image, address) : NULL;
    if (!region)
        return image_function_at(image, address, out);
    if (find_in(&region->table, address, out))
        return true;
    if (!find_unsized(image, &region->table, address, out))
        return false;
    /* A function in another region might name or cut what reaches into that. */
    return (out->address >= region->start &&
            out->address - region->start + out->size <= REGION_SIZE) ||
           image_function_at(image, address, out);
}

bool image_variable_at(struct image *image, uint64_t address, struct image_symbol *out)
{
    return find(image, VARIABLES, address, out);
}

bool image_variable_named(struct image *image, const char *name, struct image_symbol *out)
{
    AUTO_FREE struct symbol_list list = {0};
    read_named(image, (struct symbol_choice){SYMBOL_VARIABLE, 0, UINT64_MAX, name}, &list);
    if (list.count)
        *out = list.items[0];
    return list.count;
}

bool image_slot_at(struct image *image, uint64_t address, struct image_symbol *out)
{
    return find(image, SLOTS, address, out);
}

void image_load_functions(struct image *image)
{
    load(image, FUNCTIONS);
    load(image, LABELS);
    load(image, UNWIND_RANGES);
    load(image, PLT);
}

char *image_symbol_display_name(const struct image *image, const struct image_symbol *symbol)
{
    if (!symbol->name)
        return string_format("%s+0x%" PRIx64, image_info(image)->name, symbol->address);
    char *const name = demangle(symbol->name);
    /* Go's linker marks the functions that are written in assembly. */
    if (text_ends_with(name, ".abi0"))
        *strrchr(name, '.') = '\0';
    return name;
}
