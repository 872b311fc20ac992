#include "runtimes/v8/translations.h"

/* An operation is a byte and its operands, which are variable-length numbers. */
enum {
    LAST_INTERPRETED_FRAME = 1,
    LAST_FRAME = 10,
    BEGIN = 14,
    BEGIN_WITH_FEEDBACK,
    /* The next N operations are those at the same place in an earlier translation. A byte above
     * this one has N in itself. */
    REPEAT = 44,
    MOST_OPERANDS = 6,
    MOST_OPERATIONS = 8192,
};

static const uint8_t OPERAND_COUNTS[REPEAT + 1] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                                   3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                                   1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};

struct operation {
    uint8_t code;
    uint64_t operands[MOST_OPERANDS];
};

static struct operation read_operation(struct cursor *cursor)
{
    struct operation operation = {cursor_u8(cursor)};
    if (operation.code > REPEAT)
        return (struct operation){REPEAT, {operation.code - REPEAT - 1U}};
    for (size_t i = 0; i < OPERAND_COUNTS[operation.code]; i++)
        operation.operands[i] = cursor_uleb(cursor);
    return operation;
}

/* The lowest bit is the sign. */
static int32_t as_signed(uint64_t operand)
{
    const int32_t size = (int32_t)(operand >> 1 & INT32_MAX);
    return operand & 1 ? -size : size;
}

/* Its operands are the distance back to the earlier translation, and the number of frames. */
static bool begin(struct cursor *cursor, uint64_t start, struct operation *out)
{
    cursor_bytes(cursor, start);
    *out = read_operation(cursor);
    return !cursor->failed && (out->code == BEGIN || out->code == BEGIN_WITH_FEEDBACK);
}

size_t v8_translation_read(struct cursor table, size_t start,
                           struct v8_translated_frame out[V8_MOST_TRANSLATED_FRAMES])
{
    struct cursor own = table;
    struct cursor earlier = table;
    struct operation first;
    struct operation operation;
    if (!begin(&own, start, &first) || !begin(&earlier, start - first.operands[0], &operation))
        return 0;
    uint64_t frames_left = (uint64_t)as_signed(first.operands[1]);
    uint64_t repeats = 0;
    size_t count = 0;
    for (size_t i = 0; frames_left && i < MOST_OPERATIONS; i++) {
        const struct operation repeated = read_operation(&earlier);
        if (!repeats) {
            operation = read_operation(&own);
            repeats = operation.code == REPEAT ? operation.operands[0] : 0;
        }
        if (own.failed || (repeats && earlier.failed) || count == V8_MOST_TRANSLATED_FRAMES)
            return 0;
        if (repeats) {
            operation = repeated;
            repeats--;
        }
        if (operation.code == BEGIN || operation.code == BEGIN_WITH_FEEDBACK)
            return 0;
        frames_left -= operation.code <= LAST_FRAME;
        if (operation.code <= LAST_INTERPRETED_FRAME)
            out[count++] = (struct v8_translated_frame){as_signed(operation.operands[1]),
                                                        as_signed(operation.operands[0])};
    }
    return frames_left ? 0 : count;
}
