#include "base/text.h"

#include <stdint.h>

static size_t utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *const bytes = (const uint8_t *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    const size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    *code_point = value;
    const bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
    return value < smallest[length] || value > 0x10ffff || is_surrogate ? 0 : length;
}

size_t text_utf8_length(const char *text)
{
    uint32_t code_point = 0;
    return utf8_decode(text, &code_point);
}

static bool needs_escape(uint32_t c, const char *also)
{
    if (c < 0x7f)
        return c < 0x20 || (also && strchr(also, (int)c));
    return c < 0xa0 || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Bytes at the start of `text` that stand as they are. */
static size_t plain_length(const char *text, const char *also)
{
    for (size_t at = 0;;) {
        uint32_t code_point = 0;
        const size_t length = utf8_decode(text + at, &code_point);
        if (!length || needs_escape(code_point, also))
            return at;
        at += length;
    }
}

void text_write_escaped(FILE *stream, const char *text, const char *also)
{
    while (*text) {
        const size_t length = plain_length(text, also);
        fwrite(text, 1, length, stream);
        text += length;
        if (*text)
            fprintf(stream, "\\x%02x", (uint8_t)*text++);
    }
}

char *text_escaped(const char *text, const char *also)
{
    if (!text[plain_length(text, also)])
        return string_copy(text);
    const size_t size = strlen(text) * strlen("\\xNN") + 1;
    char *const escaped = memory_zeroed(size, 1);
    for (size_t used = 0; *text;) {
        const size_t length = plain_length(text, also);
        memcpy(escaped + used, text, length);
        used += length;
        text += length;
        if (*text)
            used += (size_t)snprintf(escaped + used, size - used, "\\x%02x", (uint8_t)*text++);
    }
    return escaped;
}

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    const size_t suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

const char *text_base_name(const char *path)
{
    const char *const slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
