/* What a target has left in a thread's ring: every start of a call gets one end. */
#include "../tests/support/trace_check.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    REQUIRE(trace_check(data, MIN(size, RING_CAPACITY), &(struct trace_tally){0}));
    return 0;
}
