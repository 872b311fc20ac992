/* An instruction, as far as telling which one a sample waited for is concerned. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Processors retire about this many instructions at once. */
enum { RETIRED_AT_ONCE = 8 };

struct instruction_timing {
    uint64_t reads, writes; /* a bit for each register, in the architecture's own numbering */
    bool touches_memory;
    bool is_slow;          /* it can hold up the processor for long without touching memory */
    bool is_interruptible; /* a sample at it may come while it is under way */
    bool retires_in_parts; /* samples at it mostly waited for its own first part */
    bool takes_cycles;     /* its result needs several, as a product does */
};

/* All zeroes if the bytes do not start with a valid instruction. */
struct instruction_timing instruction_timing(const uint8_t *bytes, size_t size);
