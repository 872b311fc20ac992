#include "runtimes/hotspot/encoding.h"

#include "base/text.h"

#include <ctype.h>

enum {
    LONGEST_NUMBER = 5,
    FIRST_CONTINUING_BYTE = 192,
    LONG_LINE_ENTRY = 0xff,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATES = 0x400, /* of each kind */
    REPLACEMENT = 0xfffd,
};

uint32_t jvm_decode_number(struct cursor *cursor, uint64_t version)
{
    const uint32_t excluded = version > 17;
    uint32_t sum = 0;
    for (unsigned i = 0; i < LONGEST_NUMBER; i++) {
        const uint8_t byte = cursor_u8(cursor);
        cursor->failed |= byte < excluded;
        sum += (byte - excluded) << (6 * i);
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return cursor->failed ? 0 : sum;
}

/* The sign is the lowest bit. */
static uint32_t decode_difference(struct cursor *cursor, uint64_t version)
{
    const uint32_t number = jvm_decode_number(cursor, version);
    return number >> 1 ^ -(number & 1);
}

bool jvm_lines_decode(struct cursor table, uint64_t version, struct jvm_lines *out)
{
    struct jvm_line entry = {0};
    for (uint8_t byte = 0; (byte = cursor_u8(&table));) {
        const bool is_long = byte == LONG_LINE_ENTRY;
        entry.bytecode += is_long ? decode_difference(&table, version) : byte >> 3U;
        entry.line += is_long ? decode_difference(&table, version) : byte & 7U;
        vector_push(&out->entries, entry);
    }
    if (table.failed)
        vector_deinit(&out->entries);
    return !table.failed;
}

uint32_t jvm_lines_find(const struct jvm_lines *lines, uint32_t bytecode)
{
    struct jvm_line best = {0};
    vector_for_each (entry, &lines->entries) {
        if (entry->bytecode == bytecode)
            return entry->line;
        if (entry->bytecode < bytecode && entry->bytecode >= best.bytecode)
            best = *entry;
    }
    return best.line;
}

void jvm_loops_find(const uint8_t *bytecodes, uint32_t size, struct jvm_loops *out)
{
    enum { IFEQ = 0x99, GOTO = 0xa7, IFNULL = 0xc6, IFNONNULL = 0xc7 };
    for (uint32_t at = 0; at + 2 < size; at++) {
        const uint8_t code = bytecodes[at];
        const int32_t distance = (int16_t)(bytecodes[at + 1] << 8 | bytecodes[at + 2]);
        if (((code < IFEQ || code > GOTO) && code != IFNULL && code != IFNONNULL) ||
            distance >= 0 || (uint32_t)-distance > at)
            continue;
        const struct jvm_loop loop = {at - (uint32_t)-distance, at};
        struct jvm_loop *const last = out->innermost.count ? &vector_last(&out->innermost) : NULL;
        if (last && last->start == loop.start)
            last->end = at;
        else if (!last || last->end < loop.start)
            vector_push(&out->innermost, loop);
    }
}

/* One unit of UTF-16. */
static uint32_t next_unit(struct cursor *text, enum jvm_text_form form)
{
    if (form == JVM_UTF_16)
        return cursor_u16(text);
    uint32_t unit = cursor_u8(text);
    if (form == JVM_LATIN_1 || (unit && unit < 0x80))
        return unit;
    text->failed |= unit < 0xc0 || unit >= 0xf0;
    const unsigned more = unit < 0xe0 ? 1 : 2;
    unit &= 0x3fU >> more;
    for (unsigned i = 0; i < more; i++) {
        const uint8_t byte = cursor_u8(text);
        text->failed |= (byte & 0xc0) != 0x80;
        unit = unit << 6 | (byte & 0x3fU);
    }
    return unit;
}

static uint32_t next_character(struct cursor *text, enum jvm_text_form form)
{
    const uint32_t unit = next_unit(text, form);
    if (unit - HIGH_SURROGATE >= 2 * SURROGATES)
        return unit ?: REPLACEMENT;
    struct cursor rest = *text;
    const uint32_t low = next_unit(&rest, form) - LOW_SURROGATE;
    if (unit >= LOW_SURROGATE || rest.failed || low >= SURROGATES)
        return REPLACEMENT;
    *text = rest;
    return 0x10000 + (unit - HIGH_SURROGATE) * SURROGATES + low;
}

bool jvm_decode_text(struct cursor text, enum jvm_text_form form, char *out, size_t size)
{
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    while (text.left && !text.failed) {
        const uint32_t character = next_character(&text, form);
        unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
        if (length + more + 1 >= size)
            break;
        out[length++] = (char)(LEADS[more] | character >> (6 * more));
        while (more--)
            out[length++] = (char)(0x80 | (character >> (6 * more) & 0x3f));
    }
    out[length] = 0;
    return !text.failed;
}

static void remove_serial_number(char *name)
{
    char *const last = strrchr(name, '$');
    if (!last || !isdigit((unsigned char)last[1]))
        return;
    *last = 0;
    if (!text_ends_with(name, "$$Lambda"))
        *last = '$';
}

void jvm_spell_class_name(char *name)
{
    char *const address = strrchr(name, '+');
    if (address && text_starts_with(address, "+0x") && address[3] &&
        !address[3 + strspn(address + 3, "0123456789abcdef")]) {
        *address = 0;
        remove_serial_number(name);
    }
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}
