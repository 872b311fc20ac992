#include "collect/heap/live_mappings.h"

/* The index of the first mapping that starts below `limit`. */
static size_t first_below(const struct live_mappings *mappings, uint64_t limit)
{
    size_t low = 0;
    for (size_t high = mappings->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (mappings->items[middle].start >= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts `count` pieces in place of the mappings from `first` up to `after`. */
static void replace(struct live_mappings *mappings, size_t first, size_t after,
                    const struct live_mapping *pieces, size_t count)
{
    vector_reserve(mappings, mappings->count + count);
    memmove(mappings->items + first + count, mappings->items + after,
            (mappings->count - after) * sizeof *pieces);
    memcpy(mappings->items + first, pieces, count * sizeof *pieces);
    mappings->count = mappings->count - (after - first) + count;
}

bool live_mappings_remove(struct live_mappings *mappings, uint64_t start, uint64_t end,
                          unmapping_handler *handler, void *context)
{
    const size_t first = first_below(mappings, end);
    struct live_mapping left[2];
    size_t after = first, left_count = 0;
    for (; start < end && after < mappings->count && mappings->items[after].end > start; after++) {
        const struct live_mapping old = mappings->items[after];
        if (old.end > end)
            left[left_count++] = (struct live_mapping){end, old.end, old.site};
        if (old.start < start)
            left[left_count++] = (struct live_mapping){old.start, start, old.site};
        if (handler)
            handler(context,
                    (struct live_mapping){MAX(old.start, start), MIN(old.end, end), old.site});
    }
    if (after > first)
        replace(mappings, first, after, left, left_count);
    return after > first;
}

void live_mappings_put(struct live_mappings *mappings, struct live_mapping mapping,
                       unmapping_handler *handler, void *context)
{
    live_mappings_remove(mappings, mapping.start, mapping.end, handler, context);
    const size_t at = first_below(mappings, mapping.start);
    if (mapping.start < mapping.end)
        replace(mappings, at, at, &mapping, 1);
}

const struct live_mapping *live_mappings_find(const struct live_mappings *mappings,
                                              uint64_t address)
{
    const size_t at = first_below(mappings, address + 1);
    return at < mappings->count && address < mappings->items[at].end ? &mappings->items[at] : NULL;
}
