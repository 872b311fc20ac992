#include "profile/pprof/protobuf.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { WIRE_TYPE_BITS = 3 };

/* Nearly all numbers in a profile take one byte or two. */
static inline uint64_t read_varint(struct cursor *cursor)
{
    if (cursor->left >= 1 && cursor->at[0] < 0x80)
        return cursor_u8(cursor);
    if (cursor->left >= 2 && cursor->at[1] < 0x80) {
        const uint16_t pair = cursor_u16(cursor);
        return (pair & 0x7fU) | (uint64_t)(pair >> 8) << 7;
    }
    return cursor_uleb(cursor);
}

static inline bool read_head(struct cursor *message, struct protobuf_field *field)
{
    *field = (struct protobuf_field){0};
    if (!message->left)
        return false;
    const uint64_t tag = read_varint(message);
    field->number = tag >> WIRE_TYPE_BITS;
    switch (tag & ((1U << WIRE_TYPE_BITS) - 1)) {
    case WIRE_VARINT:
        field->value = read_varint(message);
        break;
    case WIRE_FIXED64:
        field->value = cursor_u64(message);
        break;
    case WIRE_FIXED32:
        field->value = cursor_u32(message);
        break;
    case WIRE_BYTES:
        field->is_bytes = true;
        field->value = read_varint(message);
        break;
    default:
        message->failed = true;
    }
    if (!field->number)
        message->failed = true;
    return !message->failed;
}

bool protobuf_next_head(struct cursor *message, struct protobuf_field *field)
{
    return read_head(message, field);
}

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (read_head(message, field) && field->is_bytes) {
        field->bytes = cursor_slice(message, field->value);
        field->value = 0;
    }
    return field->number && !message->failed;
}

bool protobuf_read_numbers(struct cursor message, uint64_t *numbers, size_t count)
{
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number < count && !field.is_bytes)
            numbers[field.number] = field.value;
    return !message.failed;
}

bool protobuf_read_repeated(struct protobuf_field *field, struct protobuf_numbers *out, size_t most)
{
    if (!field->is_bytes && out->count <= most)
        vector_push(out, field->value);
    struct cursor packed = field->bytes;
    size_t count = out->count;
    vector_reserve(out, MIN(count + packed.left, most + 1));
    while (packed.left && count <= most)
        out->items[count++] = read_varint(&packed);
    out->count = count;
    return !packed.failed;
}

void protobuf_number(struct protobuf_writer *writer, unsigned field, uint64_t value)
{
    if (!value)
        return;
    protobuf_varint(writer, field << WIRE_TYPE_BITS | WIRE_VARINT);
    protobuf_varint(writer, value);
}

void protobuf_bytes(struct protobuf_writer *writer, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(writer, field << WIRE_TYPE_BITS | WIRE_BYTES);
    protobuf_varint(writer, size);
    vector_reserve(writer, writer->count + size);
    if (size)
        memcpy(writer->items + writer->count, bytes, size);
    writer->count += size;
}

/* One byte is left for the length; the contents move up if it needs more. */
size_t protobuf_begin(struct protobuf_writer *writer, unsigned field)
{
    protobuf_varint(writer, field << WIRE_TYPE_BITS | WIRE_BYTES);
    protobuf_varint(writer, 0);
    return writer->count;
}

void protobuf_end(struct protobuf_writer *writer, size_t begun)
{
    const size_t size = writer->count - begun;
    size_t extra = 0;
    for (size_t rest = size; rest >= 0x80; rest >>= 7)
        extra++;
    if (extra) {
        vector_reserve(writer, writer->count + extra);
        memmove(writer->items + begun + extra, writer->items + begun, size);
    }
    writer->count = begun - 1;
    protobuf_varint(writer, size);
    writer->count += size;
}
