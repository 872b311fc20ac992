/* A thread's general registers, and their layouts in the kernel's interfaces. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* Up to REGISTER_PC these are DWARF's numbers. */
enum register_id {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_FP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_PC,
    REGISTER_FLAGS,
    REGISTER_THREAD_POINTER, /* the FS base; only ptrace gives it */
    REGISTER_COUNT,
};

enum { REGISTER_RESULT = REGISTER_RAX, DWARF_REGISTER_COUNT = REGISTER_PC + 1 };

#define REGISTER_BIT(id) (UINT32_C(1) << (id))

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* a REGISTER_BIT for each value that is valid */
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

/* perf's `sample_regs_user` mask, and the number of words that a sample then holds. */
#define PERF_REGISTER_MASK UINT64_C(0xff03ff)
enum { PERF_REGISTER_COUNT = 18 };

/* The registers of a thread in a ptrace stop. */
struct saved_registers {
    struct user_regs_struct user;
};

void registers_from_perf(const uint64_t words[PERF_REGISTER_COUNT], struct registers *out);
void registers_from_ptrace(const struct saved_registers *saved, struct registers *out);
