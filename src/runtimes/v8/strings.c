#include "runtimes/v8/strings.h"

enum {
    MOST_NESTED = 64,
    UNCACHED_EXTERNAL = 0x10, /* in a type: only a C++ method knows where its characters are */
    LONGEST_UTF8 = 4,
};

uint32_t v8_string_length(const struct v8_heap *heap, const struct v8_object *string)
{
    return v8_half_field(string, heap->layout.string.length);
}

static bool read_flat(struct v8_heap *heap, const struct v8_object *string, uint64_t characters,
                      uint32_t start, uint32_t count, uint16_t *out)
{
    if (!(string->own_type & heap->layout.string.one_byte))
        return v8_read(heap, characters + start * sizeof *out, out, count * sizeof *out);
    uint8_t *const narrow = (uint8_t *)out + count;
    if (!v8_read(heap, characters + start, narrow, count))
        return false;
    for (size_t i = 0; i < count; i++)
        out[i] = narrow[i];
    return true;
}

/* Reads from the one flat piece that holds `start`. Returns how many units it got. */
static uint32_t read_piece(struct v8_heap *heap, struct v8_object string, uint32_t start,
                           uint32_t count, uint16_t *out)
{
    const __typeof__(heap->layout.string) *const layout = &heap->layout.string;
    for (int depth = 0; depth < MOST_NESTED && string.type == V8_STRING; depth++) {
        const uint32_t length = v8_string_length(heap, &string);
        const int32_t form = string.own_type & layout->form_mask;
        if (start >= length)
            break;
        count = MIN(count, length - start);
        if (form == layout->sequential ||
            (form == layout->external && !(string.own_type & UNCACHED_EXTERNAL))) {
            const uint64_t characters = form == layout->sequential
                                            ? v8_address(string.value, layout->characters)
                                            : v8_field(&string, layout->resource + V8_WORD);
            return read_flat(heap, &string, characters, start, count, out) ? count : 0;
        }
        if (form == layout->thin) {
            v8_read_object(heap, v8_field(&string, layout->actual), &string);
        } else if (form == layout->sliced) {
            start += (uint32_t)v8_integer(v8_field(&string, layout->offset));
            v8_read_object(heap, v8_field(&string, layout->parent), &string);
        } else if (form == layout->concatenated) {
            const uint64_t second = v8_field(&string, layout->second);
            if (v8_read_object(heap, v8_field(&string, layout->first), &string) == V8_STRING &&
                start >= v8_string_length(heap, &string)) {
                start -= v8_string_length(heap, &string);
                v8_read_object(heap, second, &string);
            }
        } else {
            break;
        }
    }
    return 0;
}

bool v8_string_read(struct v8_heap *heap, const struct v8_object *string, uint32_t start,
                    uint32_t count, uint16_t *out)
{
    for (uint32_t done = 0, got = 0; done < count; done += got) {
        got = read_piece(heap, *string, start + done, count - done, out + done);
        if (!got)
            return false;
    }
    return true;
}

/* A NUL takes two bytes, so that it ends nothing, and is escaped where it is shown. */
static size_t encode_utf8(uint32_t code, char *out)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    const size_t size = code && code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size; i-- > 1; code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(leads[size] | code);
    return size;
}

bool v8_string_text(struct v8_heap *heap, uint64_t value, char out[RUNTIME_LONGEST_NAME])
{
    struct v8_object string;
    *out = '\0';
    if (v8_read_object(heap, value, &string) != V8_STRING)
        return v8_is_integer(value) || string.own_type >= 0;
    uint16_t units[RUNTIME_LONGEST_NAME];
    const uint32_t count = MIN(v8_string_length(heap, &string), RUNTIME_LONGEST_NAME);
    if (!v8_string_read(heap, &string, 0, count, units))
        return false;
    size_t size = 0;
    for (uint32_t i = 0; i < count && size + LONGEST_UTF8 < RUNTIME_LONGEST_NAME; i++) {
        uint32_t code = units[i];
        if (code >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 0x3ff) << 10 | (units[++i] & 0x3ff));
        size += encode_utf8(code, out + size);
    }
    out[size] = '\0';
    return true;
}
