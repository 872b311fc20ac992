/* Finds the memory access behind a sample.
 *
 * An interrupt waits for the instruction that is holding the processor up, so a sample shows the
 * registers after that instruction, and often after a few quick ones that finished along with it.
 * The finder therefore walks back (history.h) to the latest instruction that touched memory. Its
 * address comes from the first of these that works:
 *
 *   1. the sampled registers, with the instructions in between undone
 *   2. a replay of the code before it, for a load that overwrote its own address register
 *   3. running on from the sample until that instruction comes again, as in a list walk
 *
 * The last two read the target's memory, which may have moved on since the sample. They then give
 * an address that the same instruction uses at about that time, if not the very one. */
#pragma once

#include "arch/x86_64/emulate/machine.h"
#include "arch/x86_64/emulate/routine.h"

enum finding_kind {
    FINDING_EVENT, /* the event gave the address */
    FINDING_REGISTERS,
    FINDING_REPLAY,
    FINDING_NEXT_EXECUTION,
    FINDING_NO_MEMORY,
    /* The rest are losses. */
    FINDING_NO_CODE,
    FINDING_NO_THREAD_POINTER,
    FINDING_VECTOR_ADDRESS,
    FINDING_OVERWRITTEN,
    FINDING_UNMAPPED,
};

struct finding {
    enum finding_kind kind;
    uint64_t instruction; /* that made the access; the sampled one if none was found */
    bool is_nearby;       /* other instructions ran between it and the sample */
    size_t access_count;
    struct data_access accesses[MOST_ACCESSES];
};

struct finder_sample {
    struct registers registers;
    const uint8_t *stack; /* a copy from the stack pointer up, or NULL */
    size_t stack_size;
    uint64_t data_address; /* from an event that reports the instruction exactly; or 0 */
};

struct access_finder;

NEVER_NULL struct access_finder *access_finder_create(void);
void access_finder_destroy(struct access_finder *finder);
/* `target` serves for data as well as code. */
struct finding access_finder_find(struct access_finder *finder, const struct code_source *target,
                                  const struct finder_sample *sample);
