/* Reads the plain rules of .eh_frame in the target: those that find a frame's end at a fixed
 * distance from the stack or frame pointer. Results are cached, so each page is first checked with
 * the kernel, and no table, however damaged or stale, can cause a fault. */
#include "probe/runtime/heap_target.h"

#include <dwarf.h>

enum {
    COLUMN_FP = 6,
    COLUMN_SP = 7,
    COLUMN_RETURN = 16,
    MOST_SAVED_ROWS = 4,
    LONGEST_RECORD = 1 << 20,
};

/* Where a register is kept, other than at a distance below the frame's end. */
enum { PLACE_UNCHANGED = 0, PLACE_NOWHERE = 1, PLACE_ELSEWHERE = 2 };

struct reader {
    uint64_t at, end, checked;
    bool failed;
};

struct row {
    uint64_t base; /* the column from which the frame's end is found */
    int64_t distance, fp, return_address;
};

struct machine {
    uint64_t code_unit, pointer_size;
    int64_t data_unit;
    bool has_extra;
    uint64_t address, goal;
    struct row row, first, saved[MOST_SAVED_ROWS];
    unsigned saved_count;
};

LOCAL uint64_t read_number(struct reader *reader, uint64_t size)
{
    uint64_t value = 0;
    for (uint64_t i = 0; i < size; i++, reader->at++) {
        reader->failed |= reader->at >= reader->end || !is_readable(reader->at, &reader->checked);
        if (reader->failed)
            return 0;
        value |= (uint64_t) * (const volatile uint8_t *)reader->at << 8 * i;
    }
    return value;
}

LOCAL uint64_t read_leb(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        const uint64_t byte = read_number(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && byte & 0x40 ? value - (UINT64_C(0x80) << shift) : value;
    }
    reader->failed = true;
    return 0;
}

LOCAL void skip_block(struct reader *reader)
{
    const uint64_t size = read_leb(reader, false);
    reader->at += size;
}

LOCAL void open_record(struct reader *reader, uint64_t address)
{
    *reader = (struct reader){address, UINT64_MAX, 1};
    const uint64_t length = read_number(reader, 4);
    reader->failed |= length > LONGEST_RECORD;
    reader->end = reader->at + length;
}

LOCAL uint64_t read_pointer_size(struct reader *reader)
{
    const uint64_t format = read_number(reader, 1) & 7;
    reader->failed |= format == DW_EH_PE_uleb128 || format > DW_EH_PE_udata8;
    return format ? (UINT64_C(1) << format >> 1) % (2 * WORD) : WORD;
}

/* Leaves the reader at the common instructions. A signal's frame fails. */
LOCAL void read_common(struct reader *reader, struct machine *machine)
{
    reader->failed |= read_number(reader, 4) != 0 || read_number(reader, 1) != 1;
    struct reader letters = *reader;
    while (read_number(reader, 1))
        continue;
    machine->code_unit = read_leb(reader, false);
    machine->data_unit = (int64_t)read_leb(reader, true);
    reader->failed |= read_number(reader, 1) != COLUMN_RETURN;
    machine->pointer_size = WORD;
    machine->has_extra = false;
    for (uint64_t letter; (letter = read_number(&letters, 1));) {
        machine->has_extra |= letter == 'z';
        if (letter == 'z' || letter == 'L')
            read_number(reader, 1);
        else if (letter == 'R')
            machine->pointer_size = read_pointer_size(reader);
        else if (letter == 'P')
            read_number(reader, read_pointer_size(reader));
        else
            reader->failed = true;
    }
}

LOCAL void set_place(struct row *row, uint64_t column, int64_t place)
{
    if (column == COLUMN_FP)
        row->fp = place;
    else if (column == COLUMN_RETURN)
        row->return_address = place;
    else if (column == COLUMN_SP)
        row->return_address = PLACE_ELSEWHERE; /* no plain frame says where its caller's is */
}

LOCAL void read_place(struct reader *reader, struct machine *machine, uint64_t column,
                      bool is_signed)
{
    const int64_t distance = (int64_t)(read_leb(reader, is_signed) * (uint64_t)machine->data_unit);
    set_place(&machine->row, column, distance < 0 ? distance : PLACE_ELSEWHERE);
}

LOCAL void restore_place(struct machine *machine, uint64_t column)
{
    set_place(&machine->row, column,
              column == COLUMN_FP ? machine->first.fp : machine->first.return_address);
}

/* Those instructions whose first operand is a column. */
LOCAL void step_on_column(struct reader *reader, struct machine *machine, uint64_t code)
{
    struct row *const row = &machine->row;
    const uint64_t column = read_leb(reader, false);
    if (code == DW_CFA_offset_extended || code == DW_CFA_offset_extended_sf) {
        read_place(reader, machine, column, code == DW_CFA_offset_extended_sf);
    } else if (code == DW_CFA_restore_extended) {
        restore_place(machine, column);
    } else if (code == DW_CFA_undefined || code == DW_CFA_same_value) {
        set_place(row, column, code == DW_CFA_undefined ? PLACE_NOWHERE : PLACE_UNCHANGED);
    } else if (code == DW_CFA_register) {
        read_leb(reader, false);
        set_place(row, column, PLACE_ELSEWHERE);
    } else if (code == DW_CFA_expression || code == DW_CFA_val_expression) {
        skip_block(reader);
        set_place(row, column, PLACE_ELSEWHERE);
    } else if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_register) {
        row->base = column;
        row->distance = code == DW_CFA_def_cfa ? (int64_t)read_leb(reader, false) : row->distance;
    } else {
        reader->failed = true;
    }
}

LOCAL void step(struct reader *reader, struct machine *machine)
{
    const uint64_t code = read_number(reader, 1), high = code & 0xc0, low = code & 0x3f;
    if (high == DW_CFA_advance_loc) {
        machine->address += low * machine->code_unit;
    } else if (high == DW_CFA_offset) {
        read_place(reader, machine, low, false);
    } else if (high == DW_CFA_restore) {
        restore_place(machine, low);
    } else if (code >= DW_CFA_advance_loc1 && code <= DW_CFA_advance_loc4) {
        machine->address +=
            read_number(reader, 1U << (code - DW_CFA_advance_loc1)) * machine->code_unit;
    } else if (code == DW_CFA_def_cfa_offset) {
        machine->row.distance = (int64_t)read_leb(reader, false);
    } else if (code == DW_CFA_def_cfa_expression) {
        skip_block(reader);
        machine->row.base = COLUMN_RETURN;
    } else if (code == DW_CFA_remember_state && machine->saved_count < MOST_SAVED_ROWS) {
        machine->saved[machine->saved_count++] = machine->row;
    } else if (code == DW_CFA_restore_state && machine->saved_count) {
        machine->row = machine->saved[--machine->saved_count];
    } else if (code == DW_CFA_GNU_args_size) {
        read_leb(reader, false);
    } else if (code != DW_CFA_nop) {
        step_on_column(reader, machine, code);
    }
}

LOCAL bool run(struct reader *reader, struct machine *machine)
{
    while (reader->at < reader->end && !reader->failed && machine->address <= machine->goal)
        step(reader, machine);
    return !reader->failed;
}

INLINE union heap_rule rule_of_kind(enum heap_rule_kind kind)
{
    return (union heap_rule){{kind & 7}};
}

LOCAL union heap_rule rule_of_row(const struct row *row)
{
    if (row->return_address == PLACE_NOWHERE)
        return rule_of_kind(RULE_OUTERMOST);
    const union heap_rule rule = {{row->base == COLUMN_FP ? RULE_FROM_FP : RULE_FROM_SP,
                                   (uint8_t)(row->fp / -WORD),
                                   (uint64_t)row->distance / WORD & 0x1fffff}};
    const bool is_plain = (row->base == COLUMN_FP || row->base == COLUMN_SP) &&
                          row->return_address == -WORD && row->fp == rule.saved_fp * -WORD &&
                          row->distance == (int64_t)rule.words * WORD;
    return is_plain ? rule : rule_of_kind(RULE_FOR_PROFKIT);
}

/* RULE_NO_MODULE if the record at `address`, for the function at `start`, does not reach `goal`. */
LOCAL union heap_rule read_rule(uint64_t address, uint64_t start, uint64_t goal)
{
    struct reader own, common;
    struct machine machine;
    machine.address = start;
    machine.goal = goal;
    machine.row = machine.first = (struct row){0};
    machine.saved_count = 0;
    open_record(&own, address);
    const uint64_t from = own.at;
    open_record(&common, from - read_number(&own, 4));
    read_common(&common, &machine);
    if (!run(&common, &machine))
        return rule_of_kind(RULE_FOR_PROFKIT);
    machine.first = machine.row;
    own.at += machine.pointer_size;
    if (goal - start >= read_number(&own, machine.pointer_size))
        return rule_of_kind(RULE_NO_MODULE);
    if (machine.has_extra)
        skip_block(&own);
    return run(&own, &machine) ? rule_of_row(&machine.row) : rule_of_kind(RULE_FOR_PROFKIT);
}

LOCAL uint64_t read_index(struct reader *reader, const struct heap_module *module, uint64_t entry,
                          uint64_t field)
{
    reader->at = module->index + entry * sizeof(struct heap_index_entry) + field;
    return module->base + (uint64_t)(int32_t)read_number(reader, sizeof(int32_t));
}

LOCAL union heap_rule find_in_module(const struct heap_module *module, uint64_t return_address)
{
    /* clang would copy a constant initialiser from outside the section. */
    struct reader reader = {0};
    reader.end = UINT64_MAX;
    reader.checked = 1;
    uint64_t below = 0, next_start = 0; /* how many functions start below the address */
    for (uint64_t high = module->index_count; below < high && !reader.failed;) {
        const uint64_t middle = below + (high - below) / 2;
        const uint64_t start = read_index(&reader, module, middle, 0);
        if (start < return_address) {
            below = middle + 1;
        } else {
            high = middle;
            next_start = start;
        }
    }
    union heap_rule rule = rule_of_kind(RULE_NO_MODULE);
    if (below && !reader.failed)
        rule = read_rule(
            read_index(&reader, module, below - 1, offsetof(struct heap_index_entry, record)),
            read_index(&reader, module, below - 1, 0), return_address - 1);
    if (rule.kind != RULE_NO_MODULE)
        return rule;
    return rule_of_kind(next_start == return_address ? RULE_NO_CALLER : RULE_FOR_PROFKIT);
}

IN_RUNTIME union heap_rule runtime_heap_find_rule(const struct heap_tables *tables,
                                                  uint64_t return_address)
{
    const uint64_t count = shared_load(&tables->head.module_count);
    for (uint64_t i = 0; i < count && i < HEAP_MOST_MODULES; i++) {
        const struct heap_module *const module = &tables->modules[i];
        if (return_address - 1 - shared_load(&module->code.start) < shared_load(&module->code.size))
            return find_in_module(module, return_address);
    }
    return rule_of_kind(RULE_NO_MODULE);
}
