#include "runtimes/v8/exits.h"

#include "arch/arch.h"

enum {
    EXIT_WORDS = 3,
    EXIT_TRANSLATION = 1,
    EXIT_RETURN = 2,
    MOST_EXITS = 1 << 16,
    MOST_SEARCHED_BYTES = 16 << 20
};

static size_t bytes_for(uint32_t number)
{
    size_t size = 1;
    while (number >>= 8)
        size++;
    return size;
}

/* Maglev notes them only in its table of safe points. The table's other fields differ by version,
 * but a row always begins with the return address, the exit's number plus one and its offset plus
 * one, each as short as the largest of its kind allows. */
static uint32_t search_safe_points(const uint8_t *table, size_t size, const struct v8_exits *exits,
                                   uint32_t exit)
{
    const size_t offset_size = bytes_for(exits->start + (exits->count - 1) * V8_EXIT_SIZE + 1);
    const size_t number_size = bytes_for(exits->count);
    const uint64_t wanted =
        (uint64_t)(exits->start + exit * V8_EXIT_SIZE + 1) << 8 * number_size | (exit + 1);
    const size_t length = offset_size + number_size;
    const uint8_t *const found =
        size > offset_size ? memmem(table + offset_size, size - offset_size, &wanted, length)
                           : NULL;
    uint32_t offset = 0;
    if (found && !memmem(found + 1, size - (size_t)(found + 1 - table), &wanted, length))
        memcpy(&offset, found - offset_size, offset_size);
    return offset;
}

/* The tables follow the instructions, and their size follows that of the instructions. */
static void add_from_safe_points(struct v8_heap *heap, const struct v8_object *code, uint64_t end,
                                 uint32_t first, struct v8_exits *exits)
{
    const size_t size = v8_half_field(code, heap->layout.code.size + (int32_t)sizeof(uint32_t));
    if (size * (exits->count - first) > MOST_SEARCHED_BYTES)
        return;
    AUTO_FREE uint8_t *table = memory_resize(NULL, size + 1, 1);
    if (v8_read(heap, end, table, size))
        for (uint32_t i = first; i < exits->count; i++)
            exits->items[i].return_offset = search_safe_points(table, size, exits, i);
}

bool v8_exits_read(struct v8_heap *heap, const struct v8_object *code, const uint64_t *words,
                   uint64_t end, struct v8_exits *out)
{
    const uint32_t eager = (uint32_t)v8_integer(words[V8_EAGER_EXIT_COUNT]);
    const uint32_t lazy = (uint32_t)v8_integer(words[V8_LAZY_EXIT_COUNT]);
    if (eager > MOST_EXITS || lazy > MOST_EXITS)
        return false;
    struct v8_exit *const items = v8_heap_keep(heap, (eager + lazy) * sizeof *items);
    *out = (struct v8_exits){(uint32_t)v8_integer(words[V8_EXITS_START]), eager + lazy, items};
    if (!lazy)
        return true;
    const int64_t first =
        heap->layout.optimized.inlinings + V8_FIRST_EXIT + (int64_t)eager * EXIT_WORDS;
    AUTO_FREE uint64_t(*rows)[EXIT_WORDS] = memory_resize(NULL, lazy, sizeof *rows);
    if (!v8_read(heap, v8_address(v8_field(code, heap->layout.code.data), v8_item_offset(first)),
                 rows, lazy * sizeof *rows))
        return false;
    for (uint32_t i = 0; i < lazy; i++)
        items[eager + i] = (struct v8_exit){(uint32_t)v8_integer(rows[i][EXIT_RETURN]),
                                            (uint32_t)v8_integer(rows[i][EXIT_TRANSLATION])};
    if (items[eager].return_offset >= out->start)
        add_from_safe_points(heap, code, end, eager, out);
    return true;
}

uint32_t v8_exits_find_return(const struct v8_exits *exits, uint64_t offset)
{
    const uint64_t exit = (offset - exits->start) / V8_EXIT_SIZE;
    return exit < exits->count && exits->items[exit].return_offset < exits->start
               ? exits->items[exit].return_offset
               : 0;
}
