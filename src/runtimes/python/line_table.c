#include "runtimes/python/line_table.h"

/* From 3.11 an entry starts with a byte of 1, four bits of form, and three of length. */
enum {
    STARTS_ENTRY = 0x80,
    FORM_SAME_LINE = 10, /* and all below it; the next two are one and two lines further */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
};

static uint32_t checked_line(int64_t line)
{
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

/* Pairs of a length in bytes and a step in lines. */
static uint32_t line_by_pairs(struct cursor table, int64_t line, uint64_t index)
{
    for (uint64_t end = 0; table.left >= 2;) {
        end += cursor_u8(&table);
        const int8_t step = (int8_t)cursor_u8(&table);
        line += step == INT8_MIN ? 0 : step;
        if (index < end / 2)
            return step == INT8_MIN ? 0 : checked_line(line);
    }
    return 0;
}

/* Six bits a byte, and the sign in the lowest. */
static int64_t read_step(struct cursor *table)
{
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 36; shift += 6) {
        const uint8_t byte = cursor_u8(table);
        bits |= (uint64_t)(byte & 0x3f) << shift;
        if (!(byte & 0x40))
            break;
    }
    return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
}

static uint32_t line_by_entries(struct cursor table, int64_t line, uint64_t index)
{
    for (uint64_t end = 0; table.left;) {
        const uint8_t head = cursor_u8(&table);
        if (!(head & STARTS_ENTRY))
            continue; /* columns */
        const unsigned form = head >> 3 & 0xf;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_step(&table);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        end += (head & 7U) + 1;
        if (index < end)
            return form == FORM_NO_LINE || table.failed ? 0 : checked_line(line);
    }
    return 0;
}

uint32_t python_line_of(unsigned minor, struct cursor table, uint32_t first_line, uint64_t index)
{
    return (minor == 10 ? line_by_pairs : line_by_entries)(table, first_line, index);
}
