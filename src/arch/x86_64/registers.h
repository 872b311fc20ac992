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

enum {
    REGISTER_RESULT = REGISTER_RAX,
    REGISTER_RETURN = REGISTER_PC, /* the return address's column in unwind tables */
    GENERAL_REGISTER_COUNT = REGISTER_PC,
    DWARF_REGISTER_COUNT = REGISTER_PC + 1,
};

typedef uint32_t register_mask;

/* perf's `sample_regs_user` mask, and the number of words that a sample then holds. */
#define PERF_REGISTER_MASK UINT64_C(0xff03ff)
enum { PERF_REGISTER_COUNT = 18 };

/* The registers of a thread in a ptrace stop. */
struct saved_registers {
    struct user_regs_struct user;
};
