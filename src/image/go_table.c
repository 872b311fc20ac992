#include "image/go_table.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    INLINE_INDEX_TABLE = 2, /* among a function's tables of values by address */
    INLINE_TREE_DATA = 3,   /* among its other data */
    DEEPEST_INLINING = 256,
    LONGEST_NAME = 4096,
    /* Words of the runtime's module record. */
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
};

struct go_function {
    uint64_t start, end;
    uint32_t name, files, lines, first_file, start_line;
    uint32_t inline_indexes, inline_tree; /* 0 and UINT32_MAX if nothing is inlined */
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
    cursor_bytes(&bytes, offset);
    return bytes;
}

static uint64_t item(struct cursor table, uint64_t index, size_t size)
{
    table = from(table, index * size);
    return cursor_number(&table, size);
}

static const char *string_at(struct cursor strings, uint64_t offset)
{
    /* An offset into the middle of one shows a layout that this reader does not know. */
    if (offset && item(strings, offset - 1, 1))
        return NULL;
    strings = from(strings, offset);
    strings.left = MIN(strings.left, LONGEST_NAME);
    const char *const text = cursor_string(&strings);
    return *text ? text : NULL;
}

/* The record begins with the addresses of the table and of its names. */
static struct cursor find_module(const struct elf_file *file, uint64_t table, uint64_t names)
{
    const struct elf_section *const section =
        elf_file_section(file, ".go.module") ?: elf_file_section(file, ".noptrdata");
    const size_t word = file->word_size;
    for (struct cursor data = elf_section_cursor(section); data.left; cursor_bytes(&data, word))
        if (item(data, 0, word) == table && item(data, MODULE_NAMES, word) == names)
            return data;
    return cursor_over(NULL, 0);
}

/* An external linker merges the table of a position-independent program into other data. */
static struct cursor find_table(const struct elf_file *file, uint64_t *address)
{
    const struct elf_section *section =
        elf_file_section(file, ".gopclntab") ?: elf_file_section(file, ".data.rel.ro.gopclntab");
    if (!section && elf_file_section(file, ".go.buildinfo"))
        section = elf_file_section(file, ".data.rel.ro");
    for (struct cursor data = elf_section_cursor(section); data.left; cursor_bytes(&data, 8)) {
        const uint64_t head = item(data, 0, 8), magic = head & UINT64_MAX >> 16;
        if ((magic == MAGIC_1_18 || magic == MAGIC_1_20) && head >> 56 == file->word_size) {
            *address = section->address + (section->size - data.left);
            return data;
        }
    }
    return cursor_over(NULL, 0);
}

bool go_table_init(struct go_table *table, const struct elf_file *file)
{
    uint64_t address = 0;
    const struct cursor all = find_table(file, &address), words = from(all, 8);
    const size_t word = file->word_size;
    *table = (struct go_table){
        .function_count = item(words, 0, word),
        .text_start = item(words, 2, word),
        .has_start_lines = item(all, 0, 4) == MAGIC_1_20,
        .instruction_size = (uint8_t)item(all, 6, 1),
        .names = from(all, item(words, 3, word)),
        .unit_files = from(all, item(words, 4, word)),
        .file_names = from(all, item(words, 5, word)),
        .value_tables = from(all, item(words, 6, word)),
        .functions = from(all, item(words, 7, word)),
    };
    if (!table->function_count || table->function_count >= table->functions.left / 8)
        return false;
    const struct cursor module = find_module(file, address, address + item(words, 3, word));
    const uint64_t data =
        item(module, table->has_start_lines ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18,
             word);
    table->text_start = table->text_start ?: item(module, MODULE_TEXT, word);
    if (data)
        table->function_data = elf_file_loaded(file, data);
    return table->text_start;
}

static uint64_t function_start(const struct go_table *table, uint64_t index)
{
    return table->text_start + item(table->functions, 2 * index, 4);
}

static struct go_function read_function(const struct go_table *table, uint64_t index)
{
    const struct cursor record = from(table->functions, item(table->functions, 2 * index + 1, 4));
    const uint64_t flags = table->has_start_lines ? 10 : 9, table_count = item(record, 7, 4);
    const struct cursor tables = from(record, 4 * (flags + 1));
    const bool has_inlines =
        table_count > INLINE_INDEX_TABLE && item(record, flags, 4) >> 24 > INLINE_TREE_DATA;
    return (struct go_function){
        .start = function_start(table, index),
        .end = function_start(table, index + 1),
        .name = (uint32_t)item(record, 1, 4),
        .files = (uint32_t)item(record, 5, 4),
        .lines = (uint32_t)item(record, 6, 4),
        .first_file = (uint32_t)item(record, 8, 4),
        .start_line = table->has_start_lines ? (uint32_t)item(record, 9, 4) : 0,
        .inline_indexes = has_inlines ? (uint32_t)item(tables, INLINE_INDEX_TABLE, 4) : 0,
        .inline_tree =
            has_inlines ? (uint32_t)item(tables, table_count + INLINE_TREE_DATA, 4) : UINT32_MAX,
    };
}

void go_table_functions(const struct go_table *table, struct arena *names, struct symbol_list *out)
{
    size_t budget = table->names.left;
    for (uint64_t i = 0; i < table->function_count; i++) {
        const struct go_function function = read_function(table, i);
        const char *const name = string_at(table->names, function.name);
        if (name && function.start < function.end &&
            !__builtin_sub_overflow(budget, strlen(name), &budget))
            vector_push(out, {function.start, function.end - function.start,
                              arena_string(names, name, strlen(name))});
    }
}

/* A table is pairs of steps: of the value, zigzag-coded, and of the address. UINT32_MAX is none. */
static uint32_t value_at(const struct go_table *table, uint32_t values, uint64_t offset)
{
    struct cursor steps = from(table->value_tables, values);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; values && steps.left;) {
        const uint32_t step = (uint32_t)cursor_uleb(&steps);
        if (!step && end)
            break;
        value += step & 1 ? ~(step >> 1) : step >> 1;
        end += cursor_uleb(&steps) * table->instruction_size;
        if (offset < end)
            return value;
    }
    return UINT32_MAX;
}

static struct source_frame place_of(const struct go_table *table,
                                    const struct go_function *function, uint64_t offset)
{
    const uint32_t file = value_at(table, function->files, offset);
    const uint32_t line = value_at(table, function->lines, offset);
    if (file == UINT32_MAX || line == UINT32_MAX)
        return (struct source_frame){0};
    const uint64_t name = item(table->unit_files, (uint64_t)function->first_file + file, 4);
    return (struct source_frame){.file = string_at(table->file_names, name), .line = line};
}

static bool find_function(const struct go_table *table, uint64_t address, struct go_function *out)
{
    uint64_t low = 0;
    for (uint64_t high = table->function_count; high - low > 1;) {
        const uint64_t middle = low + (high - low) / 2;
        *(function_start(table, middle) <= address ? &low : &high) = middle;
    }
    *out = read_function(table, low);
    return address >= out->start && address < out->end;
}

void go_table_frames(const struct go_table *table, uint64_t address, struct source_frames *out)
{
    struct go_function function;
    if (!find_function(table, address, &function))
        return;
    const struct cursor tree = from(table->function_data, function.inline_tree);
    uint64_t offset = address - function.start;
    for (uint32_t index;
         (index = value_at(table, function.inline_indexes, offset)) != UINT32_MAX;) {
        const bool is_new = table->has_start_lines;
        const struct cursor call = from(tree, (uint64_t)index * (is_new ? 16 : 20));
        struct source_frame frame = place_of(table, &function, offset);
        frame.name = call.left ? string_at(table->names, item(call, is_new ? 1 : 3, 4)) : NULL;
        frame.start_line = is_new ? (uint32_t)item(call, 3, 4) : 0;
        offset = item(call, is_new ? 2 : 4, 4);
        /* Without the tree, a line here could be that of another function. */
        if (!frame.name || out->count == DEEPEST_INLINING ||
            offset >= function.end - function.start) {
            out->count = 0;
            return;
        }
        vector_push(out, frame);
    }
    vector_push(out, place_of(table, &function, offset));
    vector_last(out).name = string_at(table->names, function.name);
    vector_last(out).start_line = function.start_line;
}
