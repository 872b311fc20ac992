#include "base/cursor.h"

struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *const bytes = cursor_bytes(cursor, size);
    return (struct cursor){bytes, cursor->failed ? 0 : size, cursor->failed};
}

static uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor_bytes(cursor, UINT64_MAX);
    return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    const size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const char *const text = (const char *)cursor_bytes(cursor, length + 1);
    return text ? text : "";
}
