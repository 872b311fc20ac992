#include "place/placement.h"

#include "base/text.h"

#include <inttypes.h>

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
