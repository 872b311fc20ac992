#include "runtimes/v8/call_places.h"

#include "runtimes/v8/bytecode.h"
#include "runtimes/v8/translations.h"

enum { MOST_CALLS = 4096 };

struct literal {
    const struct v8_function *function;
    struct v8_positions positions;
};

struct reading {
    struct v8_heap *heap;
    const struct v8_function *function;
    uint64_t array;
    struct map literals; /* an index in `array` -> struct literal */
    struct v8_call_places *out;
};

static const struct literal *find_literal(struct reading *reading, int32_t index)
{
    struct map_entry *const entry = map_insert(&reading->literals, (uint32_t)index);
    if (entry->pointer)
        return entry->pointer;
    struct v8_heap *const heap = reading->heap;
    struct literal *const literal = entry->pointer = memory_zeroed(1, sizeof *literal);
    if (index >= 0 && index < v8_integer(v8_read_word(heap, reading->array, V8_ARRAY_LENGTH)))
        literal->function =
            v8_function_find(heap, v8_read_word(heap, reading->array, v8_item_offset(index)));
    struct v8_object bytecode;
    if (literal->function &&
        v8_bytecode_reach(heap, v8_read_word(heap, literal->function->shared, V8_SHARED_DATA),
                          &bytecode))
        v8_read_positions(heap, v8_field(&bytecode, heap->layout.bytecode.positions),
                          &literal->positions);
    return literal;
}

static void add_call(struct reading *reading, struct cursor table, const struct v8_exit *exit)
{
    struct v8_translated_frame frames[V8_MOST_TRANSLATED_FRAMES];
    const size_t count = v8_translation_read(table, exit->translation, frames);
    if (!count ||
        !v8_function_is_same(find_literal(reading, frames[0].literal)->function, reading->function))
        return;
    struct v8_call_places *const out = reading->out;
    struct v8_source_place place = {-1, -1};
    for (size_t i = 0; i < count; i++) {
        const struct literal *const literal = find_literal(reading, frames[i].literal);
        if (i) {
            vector_push(&out->calls, {literal->function, place});
            place.inlining = (int32_t)out->calls.count - 1;
        }
        const struct v8_source_place *const found =
            v8_positions_find(&literal->positions, frames[i].bytecode_offset);
        place.position = found ? found->position : -1;
    }
    vector_push(&out->positions, {(int32_t)exit->return_offset - 1, place});
    vector_push(&out->positions, {(int32_t)exit->return_offset, {-1, -1}});
}

static int compare_rows(const void *left, const void *right)
{
    const struct v8_position_row *const a = left, *const b = right;
    return COMPARE(a->offset, b->offset);
}

bool v8_call_places_read(struct v8_heap *heap, const struct v8_function *function,
                         const struct v8_exits *exits, uint64_t translations, uint64_t literals,
                         struct v8_call_places *out)
{
    struct reading reading = {heap, function, literals, .out = out};
    size_t size = 0;
    AUTO_FREE uint8_t *table = v8_read_bytes(heap, translations, &size);
    vector_push(&out->positions, {0, {-1, -1}});
    uint32_t calls = 0;
    for (uint32_t i = 0; i < exits->count && calls < MOST_CALLS; i++) {
        const struct v8_exit *const exit = &exits->items[i];
        if (exit->return_offset <= 1 || exit->return_offset >= MIN(exits->start, INT32_MAX))
            continue;
        add_call(&reading, cursor_over(table, table ? size : 0), exit);
        calls++;
    }
    vector_sort(&out->positions, compare_rows);
    map_for_each (entry, &reading.literals) {
        struct literal *const literal = entry->pointer;
        vector_deinit(&literal->positions);
        free(literal);
    }
    map_deinit(&reading.literals);
    return !calls || out->positions.count > 1;
}
