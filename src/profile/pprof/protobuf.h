/* Protocol Buffers' wire format, read and written in place: no message is ever built in memory. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

struct protobuf_field {
    uint64_t number;
    bool is_bytes;       /* a string, a message or packed numbers */
    uint64_t value;      /* unless `is_bytes` */
    struct cursor bytes; /* if `is_bytes` */
};

/* False at the end of the message, or with `message->failed` set if it is malformed. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);
/* The same, but stops before a field's bytes, and gives their length as its `value`. */
bool protobuf_next_head(struct cursor *message, struct protobuf_field *field);
/* Fills `numbers[N]` from each numeric field N below `count`. False if the message is malformed. */
bool protobuf_read_numbers(struct cursor message, uint64_t *numbers, size_t count);

struct protobuf_numbers {
    uint64_t *items;
    size_t count, capacity;
};

/* Appends a repeated field's numbers, packed or not, until there are more than `most`. */
bool protobuf_read_repeated(struct protobuf_field *field, struct protobuf_numbers *out,
                            size_t most);

struct protobuf_writer {
    uint8_t *items;
    size_t count, capacity;
};

enum { PROTOBUF_LONGEST_VARINT = 10 };

static inline void protobuf_varint(struct protobuf_writer *writer, uint64_t value)
{
    vector_reserve(writer, writer->count + PROTOBUF_LONGEST_VARINT);
    uint8_t *at = writer->items + writer->count;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    writer->count = (size_t)(at - writer->items);
}

/* Zero is every field's default, and is left out. */
void protobuf_number(struct protobuf_writer *writer, unsigned field, uint64_t value);
void protobuf_bytes(struct protobuf_writer *writer, unsigned field, const void *bytes, size_t size);
/* A nested message or packed field: write its contents, then pass the result to `protobuf_end`. */
size_t protobuf_begin(struct protobuf_writer *writer, unsigned field);
void protobuf_end(struct protobuf_writer *writer, size_t begun);
