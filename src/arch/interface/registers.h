/* A thread's general registers, of which any may be unknown. */
#pragma once

#include "arch/interface/definitions.h"

#define REGISTER_BIT(id) ((register_mask)1 << (id))

struct registers {
    uint64_t value[REGISTER_COUNT];
    register_mask known; /* a REGISTER_BIT for each value that is valid */
};

static inline bool registers_has(const struct registers *registers, unsigned id)
{
    return id < REGISTER_COUNT && (registers->known & REGISTER_BIT(id));
}

static inline void registers_set(struct registers *registers, unsigned id, uint64_t value)
{
    registers->value[id] = value;
    registers->known |= REGISTER_BIT(id);
}

void registers_from_perf(const uint64_t words[PERF_REGISTER_COUNT], struct registers *out);
void registers_from_ptrace(const struct saved_registers *saved, struct registers *out);
