#include "place/placement.h"

#include "base/text.h"
#include "profile/memory_view.h"

#include <inttypes.h>

enum { SMALLEST_PAGE = 4096 };

/* The memory with the most accesses among `count` rows; the lowest, of equals. */
static uint64_t busiest_memory(const struct memory_row *rows, size_t count,
                               uint64_t threads_per_memory)
{
    struct map totals = {0};
    struct map_entry best = {0};
    for (size_t i = 0; i < count; i++) {
        struct map_entry *const total = map_insert(&totals, rows[i].thread / threads_per_memory);
        total->value += (uint64_t)(rows[i].counts.reads + rows[i].counts.writes);
        if (total->value > best.value || (total->value == best.value && total->key < best.key))
            best = *total;
    }
    map_deinit(&totals);
    return best.key;
}

/* Few pages are sampled, so a range also covers the gaps between those of one object. */
static void add_range(struct placement *placement, struct placed_range range)
{
    struct placed_range *const last =
        placement->ranges.count ? &vector_last(&placement->ranges) : NULL;
    if (last && last->memory == range.memory && last->object == range.object)
        last->end = range.end;
    else
        vector_push(&placement->ranges, range);
}

void placement_plan(const struct profile *profile, uint64_t threads_per_memory,
                    struct placement *out)
{
    CLEANUP(memory_view_deinit) struct memory_view view;
    memory_view_init(&view, profile);
    *out = (struct placement){.thread_count =
                                  MAX(1, profile_property_number(profile, PROPERTY_THREAD_COUNT))};
    out->memory_count = (out->thread_count - 1) / threads_per_memory + 1;
    for (uint64_t thread = 0; thread < out->thread_count; thread++)
        vector_push(&out->threads, {thread, thread / threads_per_memory});

    const uint64_t unit = MAX(view.bucket_size, SMALLEST_PAGE);
    const struct memory_row *const rows = view.rows.items;
    for (size_t first = 0, end = 0; first < view.rows.count; first = end) {
        const uint64_t start = rows[first].address - rows[first].address % unit;
        while (end < view.rows.count && rows[end].address - start < unit)
            end++;
        if (start + unit > start)
            add_range(out, (struct placed_range){
                               start, start + unit,
                               busiest_memory(rows + first, end - first, threads_per_memory), 0,
                               rows[first].object});
    }
}

void placement_write(const struct placement *placement, FILE *stream)
{
    fputs("# Run the same command again with: dplace -place FILE COMMAND\n", stream);
    fprintf(stream, "memories %" PRIu64 " in topology cube\nthreads %" PRIu64 "\n",
            placement->memory_count, placement->thread_count);
    vector_for_each (thread, &placement->threads)
        fprintf(stream, "run thread %" PRIu64 " on memory %" PRIu64 "\n", thread->thread,
                thread->memory);
    const char *object = NULL;
    vector_for_each (range, &placement->ranges) {
        if (range->object && range->object != object) {
            fputs("# ", stream);
            text_write_escaped(stream, object = range->object, NULL);
            fputc('\n', stream);
        }
        fprintf(stream, "place range 0x%" PRIx64 " to 0x%" PRIx64 " on memory %" PRIu64 "\n",
                range->start, range->end, range->memory);
    }
}

static int by_thread(const void *key, const void *item)
{
    return COMPARE(*(const uint64_t *)key, ((const struct placed_thread *)item)->thread);
}

bool placement_memory_of(const struct placement *placement, uint64_t thread, uint64_t *memory)
{
    const struct placed_thread *const named =
        placement->threads.count ? bsearch(&thread, placement->threads.items,
                                           placement->threads.count, sizeof *named, by_thread)
                                 : NULL;
    if (named)
        *memory = named->memory;
    else if (placement->distributes && thread < placement->thread_count)
        *memory = thread * placement->memory_count / placement->thread_count;
    else
        return false;
    return true;
}

void placement_deinit(struct placement *placement)
{
    vector_deinit(&placement->threads);
    vector_deinit(&placement->ranges);
}
