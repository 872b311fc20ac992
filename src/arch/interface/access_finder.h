/* Finds the memory access behind a sample, which mostly lands just after the instruction that made
 * it. The address may be one that the same instruction uses at about that time. */
#pragma once

#include "arch/interface/code_source.h"
#include "arch/interface/registers.h"
#include "base/memory.h"

enum access_direction { ACCESS_READ = 1, ACCESS_WRITE = 2 };

struct data_access {
    uint64_t address;
    uint32_t size;
    uint8_t direction; /* enum access_direction bits */
};

enum { MOST_ACCESSES = 2 };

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
