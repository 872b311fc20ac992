#include "profile/import/text_lines.h"

#include "base/cursor.h"

static const char UTF8_MARK[] = "\xef\xbb\xbf";

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = 0xfc00 };

static uint32_t take_unit(struct cursor *units, bool is_big_endian)
{
    const uint16_t unit = cursor_u16(units);
    return is_big_endian ? __builtin_bswap16(unit) : unit;
}

static void append_utf8(struct text_lines *lines, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (unsigned)((point >= 0x80) + (point >= 0x800) + (point >= 0x10000));
    vector_push(&lines->converted, (char)(leads[more] | point >> 6 * more));
    while (more--)
        vector_push(&lines->converted, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static void convert_utf16(struct text_lines *lines, struct cursor units, bool is_big_endian)
{
    while (units.left >= sizeof(uint16_t)) {
        uint32_t point = take_unit(&units, is_big_endian);
        struct cursor ahead = units;
        const uint32_t next = take_unit(&ahead, is_big_endian);
        if ((point & SURROGATE_MASK) == HIGH_SURROGATE &&
            (next & SURROGATE_MASK) == LOW_SURROGATE) {
            point = 0x10000 + ((point - HIGH_SURROGATE) << 10) + (next - LOW_SURROGATE);
            units = ahead;
        }
        append_utf8(lines, point);
    }
}

/* `end` if there is none. */
static const char *find(const char *start, const char *end, char wanted)
{
    return memchr(start, wanted, (size_t)(end - start)) ?: end;
}

void text_lines_init(struct text_lines *lines, const uint8_t *bytes, size_t size)
{
    *lines = (struct text_lines){.at = size ? (const char *)bytes : ""};
    if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) {
        convert_utf16(lines, cursor_over(bytes, size), bytes[0] == 0xfe);
        lines->at = lines->converted.items;
        size = lines->converted.count;
    }
    lines->end = lines->at + size;
    lines->feed = find(lines->at, lines->end, '\n');
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

bool text_lines_next(struct text_lines *lines, struct text_line *out)
{
    if (lines->at == lines->end)
        return false;
    const char *start = lines->at;
    if (lines->feed < start)
        lines->feed = find(start, lines->end, '\n');
    const char *end = find(start, lines->feed, '\r');
    const bool is_ended = end < lines->end;
    const char *const stop = end + is_ended == lines->feed ? lines->feed : end;
    lines->at = stop + (stop < lines->end);
    /* Files that were joined have a mark each. */
    const size_t mark = strlen(UTF8_MARK);
    if ((size_t)(end - start) >= mark && !memcmp(start, UTF8_MARK, mark))
        start += mark;
    while (end > start && is_blank(end[-1]))
        end--;
    *out = (struct text_line){start, (size_t)(end - start), ++lines->number, is_ended};
    return true;
}

void text_lines_deinit(struct text_lines *lines)
{
    vector_deinit(&lines->converted);
}
