#include "runtimes/v8/positions.h"

/* Bytecodes 0 to 3 widen the operands of the next: the even ones to two bytes, the odd to four. */
enum { PREFIX_COUNT = 4, FUNCTION_ENTRY = -1 };

/* Bit 0 marks a place in V8's own source. Then come 30 bits of position and 16 of inlining, each
 * one too high. */
struct v8_source_place v8_source_place_unpack(uint64_t bits)
{
    return (struct v8_source_place){bits & 1 ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
                                    (int32_t)(bits >> 31 & 0xffff) - 1};
}

/* A row is two variable-length numbers, each the change from the row before: the offset, above
 * some flags, and the place, in zigzag form. */
bool v8_positions_decode(const struct v8_layout *layout, struct cursor table,
                         struct v8_positions *out)
{
    int64_t offset = FUNCTION_ENTRY;
    uint64_t place = 0;
    while (table.left) {
        const uint64_t distance = cursor_uleb(&table) >> layout->position_flag_bits;
        const uint64_t change = cursor_uleb(&table);
        if (table.failed || distance > (uint64_t)(INT32_MAX - offset))
            return false;
        offset += (int64_t)distance;
        place += change >> 1 ^ -(change & 1);
        vector_push(out, (struct v8_position_row){(int32_t)offset, v8_source_place_unpack(place)});
    }
    return true;
}

static bool skip_bytecode(const struct v8_bytecode_sizes *sizes, struct cursor *bytecode)
{
    size_t row = 0;
    uint8_t opcode = cursor_u8(bytecode);
    if (opcode < PREFIX_COUNT) {
        row = 1 + (opcode & 1);
        opcode = cursor_u8(bytecode);
    }
    const size_t count = sizes->opcode_count;
    const uint8_t size = opcode < count ? sizes->rows[row * count + opcode] : 0;
    return size && cursor_bytes(bytecode, size - 1U);
}

bool v8_positions_of_baseline(const struct v8_bytecode_sizes *sizes, struct cursor lengths,
                              struct cursor bytecode, const struct v8_positions *of_bytecode,
                              struct v8_positions *out)
{
    const size_t size = bytecode.left;
    const struct v8_source_place *latest = NULL;
    for (uint64_t offset = cursor_uleb(&lengths); bytecode.left && offset <= INT32_MAX;) {
        const struct v8_source_place *const place =
            v8_positions_find(of_bytecode, (int64_t)(size - bytecode.left));
        if (place != latest)
            vector_push(out, (struct v8_position_row){(int32_t)offset, *place});
        latest = place;
        const uint64_t length = cursor_uleb(&lengths);
        if (length > INT32_MAX || !skip_bytecode(sizes, &bytecode))
            return false;
        offset += length;
    }
    return !bytecode.left && !lengths.left && !lengths.failed;
}

const struct v8_source_place *v8_positions_find(const struct v8_positions *positions,
                                                int64_t offset)
{
    size_t low = 0;
    for (size_t high = positions->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (positions->items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &positions->items[low - 1].place : NULL;
}
