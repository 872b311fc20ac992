#include "image/range_index.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static uint64_t address_of(const void *records, size_t index, size_t size)
{
    uint64_t address;
    memcpy(&address, (const char *)records + index * size, sizeof address);
    return address;
}

static void distribute(const char *from, char *to, size_t count, size_t size, unsigned shift)
{
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(address_of(from, i, size) >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        memcpy(to + next[(address_of(from, i, size) >> shift) % DIGITS]++ * size, from + i * size,
               size);
}

void address_sort(void *records, size_t count, size_t size)
{
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        const uint64_t before = address_of(records, i - 1, size);
        varying |= before ^ address_of(records, i, size);
        is_sorted &= before <= address_of(records, i, size);
    }
    if (is_sorted)
        return;
    AUTO_FREE char *spare = memory_resize(NULL, count, size);
    char *from = records;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        char *const to = from == spare ? records : spare;
        distribute(from, to, count, size, shift);
        from = to;
    }
    if (from == spare)
        memcpy(records, spare, count * size);
}

size_t address_rank(const void *records, size_t count, size_t size, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (address_of(records, middle, size) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (start < end)
        vector_push(&index->ranges, {start, end, value});
}

/* Each range is chained to the earlier ones that can still win at or after its start. */
void range_index_seal(struct range_index *index)
{
    vector_sort_by_address(&index->ranges);
    struct indexed_range *const ranges = index->ranges.items;
    for (uint32_t i = 0; i < index->ranges.count; i++) {
        uint32_t earlier = i;
        for (; earlier; earlier = ranges[earlier - 1].earlier) {
            const struct indexed_range *const other = &ranges[earlier - 1];
            const bool is_hidden = other->end <= ranges[i].end && other->value <= ranges[i].value;
            if (other->end > ranges[i].start && !is_hidden)
                break;
        }
        ranges[i].earlier = earlier;
    }
}

const struct indexed_range *range_index_find(const struct range_index *index, uint64_t address)
{
    const struct indexed_range *best = NULL;
    for (size_t next = vector_address_rank(&index->ranges, address); next;) {
        const struct indexed_range *const range = &index->ranges.items[next - 1];
        if (address < range->end && (!best || range->value > best->value))
            best = range;
        next = range->earlier;
    }
    return best;
}

void range_index_deinit(struct range_index *index)
{
    vector_deinit(&index->ranges);
}
