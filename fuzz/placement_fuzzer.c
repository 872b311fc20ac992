/* A placement file: whatever is accepted is in order, and means the same when written back. */
#include "fuzz.h"
#include "place/placement.h"

static void check_order(const struct placement *placement)
{
    uint64_t end = 0;
    vector_for_each (range, &placement->ranges) {
        REQUIRE(end <= range->start && range->start < range->end);
        REQUIRE(!placement->memory_count || range->memory < placement->memory_count);
        end = range->end;
    }
    vector_for_each (thread, &placement->threads) {
        uint64_t memory;
        REQUIRE(placement_memory_of(placement, thread->thread, &memory) &&
                memory == thread->memory);
    }
}

static void check_round_trip(const struct placement *placement)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *const stream = open_memstream(&text, &size);
    placement_write(placement, stream);
    fclose(stream);
    CLEANUP(placement_deinit) struct placement again = {0};
    REQUIRE(fuzz_succeeded(placement_parse(text, size, &again)));
    REQUIRE(again.threads.count == placement->threads.count);
    REQUIRE(again.ranges.count == placement->ranges.count);
    for (size_t i = 0; i < again.ranges.count; i++)
        REQUIRE(again.ranges.items[i].start == placement->ranges.items[i].start &&
                again.ranges.items[i].end == placement->ranges.items[i].end &&
                again.ranges.items[i].memory == placement->ranges.items[i].memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(placement_deinit) struct placement placement = {0};
    if (fuzz_succeeded(placement_parse((const char *)data, size, &placement))) {
        check_order(&placement);
        if (placement.memory_count && placement.thread_count)
            check_round_trip(&placement);
    }
    return 0;
}
