/* What a target has left in the heap probes' log, and an unwind table that those probes read. */
#include "../tests/support/heap_log_check.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    REQUIRE(heap_log_check(data, MIN(size, HEAP_PART_SIZE), &(struct heap_tally){0}));
    heap_rules_check(data, size);
    return 0;
}
