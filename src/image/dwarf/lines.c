#include "image/dwarf/lines.h"

#include "base/text.h"
#include "image/dwarf/value.h"

#include <dwarf.h>

struct line_program {
    struct dwarf_format format;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the opcodes from 1 up to `first_special` */
    struct cursor code;
    struct line_row row;
    size_t first_row; /* of the open sequence */
    bool is_discarded;
};

static bool read_old_name(struct dwarf_reader *header, struct line_file *out)
{
    *out = (struct line_file){{dwarf_reader_offset(header), DW_FORM_string}};
    return *cursor_string(&header->bytes);
}

/* Before version 5 both lists count from 1, and directory 0 is the unit's own. */
static void read_old_names(struct line_table *table, struct dwarf_reader *header)
{
    vector_resize(&table->directories, 1);
    vector_resize(&table->files, 1);
    struct line_file file;
    while (read_old_name(header, &file))
        vector_push(&table->directories, file);
    while (read_old_name(header, &file)) {
        file.directory = dwarf_uleb(&header->bytes);
        dwarf_uleb(&header->bytes); /* its time and its size */
        dwarf_uleb(&header->bytes);
        vector_push(&table->files, file);
    }
}

static void read_names(__typeof__(((struct line_table *)0)->files) *list,
                       struct dwarf_format format, struct dwarf_reader *header)
{
    struct {
        uint64_t content, form;
    } columns[UINT8_MAX];
    const uint8_t column_count = cursor_u8(&header->bytes);
    for (size_t i = 0; i < column_count; i++) {
        columns[i].content = dwarf_uleb(&header->bytes);
        columns[i].form = dwarf_uleb(&header->bytes);
    }
    const uint64_t promised = dwarf_uleb(&header->bytes);
    const uint64_t count = MIN(promised, header->bytes.left);
    while (list->count < count && !header->bytes.failed) {
        struct line_file file = {0};
        for (size_t i = 0; i < column_count; i++) {
            const struct dwarf_value value =
                dwarf_read_value(format, (uint32_t)columns[i].form, header);
            if (columns[i].content == DW_LNCT_path)
                file.name = value;
            else if (columns[i].content == DW_LNCT_directory_index)
                file.directory = value.number;
        }
        vector_push(list, file);
    }
}

static bool read_header(struct line_table *table, const struct dwarf_unit *unit,
                        struct line_program *program)
{
    struct dwarf_format *const format = &program->format;
    struct dwarf_reader header =
        dwarf_read_table(&unit->file->sections[DEBUG_LINE],
                         unit->root.fields[FIELD_LINE_TABLE].number, &format->offset_size);
    struct cursor *const bytes = &header.bytes;
    unit->file->bytes_read += bytes->left;
    format->version = cursor_u16(bytes);
    format->address_size = unit->format.address_size;
    cursor_bytes(bytes, format->version >= 5 ? 2 : 0); /* the sizes of addresses and selectors */
    const uint64_t header_size = cursor_number(bytes, format->offset_size);
    program->code = *bytes;
    cursor_bytes(&program->code, header_size);
    program->instruction_size = cursor_u8(bytes);
    cursor_bytes(bytes, format->version >= 4 ? 2 : 1); /* VLIW, and the first is_stmt */
    program->line_base = (int8_t)cursor_u8(bytes);
    program->line_range = cursor_u8(bytes);
    program->first_special = cursor_u8(bytes);
    program->operand_counts = cursor_bytes(bytes, (uint64_t)program->first_special - 1);
    if (format->version >= 5) {
        read_names(&table->directories, *format, &header);
        read_names(&table->files, *format, &header);
    } else {
        read_old_names(table, &header);
    }
    return !bytes->failed && program->line_range && format->version >= 2 && format->version <= 5;
}

/* Of the rows for one address the last counts, and a row that repeats its line says nothing. */
static void add_row(struct line_table *table, const struct line_program *program)
{
    if (table->rows.count > program->first_row) {
        struct line_row *const last = &vector_last(&table->rows);
        if (last->address == program->row.address)
            *last = program->row;
        if (last->line == program->row.line && last->file == program->row.file)
            return;
    }
    vector_push(&table->rows, program->row);
}

static void start_sequence(const struct line_table *table, struct line_program *program)
{
    program->row = (struct line_row){.file = 1, .line = 1};
    program->first_row = table->rows.count;
    program->is_discarded = false;
}

static void end_sequence(struct line_table *table, struct line_program *program)
{
    if (program->is_discarded)
        table->rows.count = program->first_row;
    if (table->rows.count > program->first_row) {
        range_index_add(&table->index, table->rows.items[program->first_row].address,
                        program->row.address, (uint32_t)table->sequences.count);
        vector_push(&table->sequences,
                    {program->first_row, table->rows.count - program->first_row});
    }
    start_sequence(table, program);
}

static void run_extended(struct line_table *table, struct line_program *program)
{
    struct cursor operands = cursor_slice(&program->code, dwarf_uleb(&program->code));
    const uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_end_sequence) {
        end_sequence(table, program);
    } else if (opcode == DW_LNE_set_address) {
        program->row.address = cursor_number(&operands, operands.left);
        program->is_discarded |= dwarf_is_discarded(program->row.address);
    }
}

static void advance(struct line_program *program, uint64_t instructions)
{
    program->row.address += instructions * program->instruction_size;
}

static void run_standard(struct line_table *table, struct line_program *program, uint8_t opcode)
{
    switch (opcode) {
    case DW_LNS_copy:
        add_row(table, program);
        break;
    case DW_LNS_advance_pc:
        advance(program, dwarf_uleb(&program->code));
        break;
    case DW_LNS_advance_line:
        program->row.line += (uint32_t)cursor_sleb(&program->code);
        break;
    case DW_LNS_set_file:
        program->row.file = (uint32_t)dwarf_uleb(&program->code);
        break;
    case DW_LNS_const_add_pc:
        advance(program, (uint8_t)(UINT8_MAX - program->first_special) / program->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        program->row.address += cursor_u16(&program->code);
        break;
    default:
        for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
            dwarf_uleb(&program->code);
    }
}

void line_table_init(struct line_table *table, const struct dwarf_unit *unit)
{
    *table = (struct line_table){0};
    struct line_program program = {0};
    if (!unit->root.fields[FIELD_LINE_TABLE].form || !read_header(table, unit, &program))
        return;
    start_sequence(table, &program);
    while (program.code.left) {
        const uint8_t opcode = cursor_u8(&program.code);
        if (opcode >= program.first_special) {
            const uint8_t special = opcode - program.first_special;
            advance(&program, special / program.line_range);
            program.row.line += (uint32_t)(program.line_base + special % program.line_range);
            add_row(table, &program);
        } else if (opcode) {
            run_standard(table, &program, opcode);
        } else {
            run_extended(table, &program);
        }
    }
    range_index_seal(&table->index);
}

void line_table_deinit(struct line_table *table)
{
    vector_deinit(&table->directories);
    vector_deinit(&table->files);
    vector_deinit(&table->rows);
    vector_deinit(&table->sequences);
    range_index_deinit(&table->index);
    arena_deinit(&table->paths);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    const struct indexed_range *const range = range_index_find(&table->index, address);
    if (!range)
        return NULL;
    const struct line_sequence *const sequence = &table->sequences.items[range->value];
    const struct line_row *const rows = table->rows.items + sequence->first_row;
    const size_t rank = address_rank(rows, sequence->row_count, sizeof *rows, address);
    return rank ? &rows[rank - 1] : NULL;
}

static const char *join(struct arena *arena, const char *directory, const char *name)
{
    while (text_starts_with(name, "./"))
        name += 2;
    const bool stands_alone = *name == '/' || !directory || text_equal(directory, ".");
    AUTO_FREE char *path =
        stands_alone ? string_copy(name) : string_format("%s/%s", directory, name);
    return arena_string(arena, path, strlen(path));
}

const char *line_table_path(struct line_table *table, const struct dwarf_unit *unit,
                            uint64_t number)
{
    if (number >= table->files.count)
        return NULL;
    struct line_file *const file = &table->files.items[number];
    const char *const name = file->path ? NULL : dwarf_string(unit, DEBUG_LINE, file->name);
    if (!name)
        return file->path;
    const char *const home = dwarf_string(unit, DEBUG_INFO, unit->root.fields[FIELD_DIRECTORY]);
    const char *const directory =
        file->directory < table->directories.count
            ? dwarf_string(unit, DEBUG_LINE, table->directories.items[file->directory].name)
            : NULL;
    file->path = join(&table->paths, directory ?: home, name);
    /* Distributions make the unit's directory relative, and then the others are not under it. */
    if (directory && file->directory && home && *home == '/')
        file->path = join(&table->paths, home, file->path);
    return file->path;
}
