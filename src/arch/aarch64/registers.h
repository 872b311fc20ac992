/* A thread's general registers, and their layouts in the kernel's interfaces. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* Up to REGISTER_PC these are the numbers of DWARF and of perf. */
enum register_id {
    REGISTER_RESULT = 0,
    REGISTER_CALL_NUMBER = 8,
    REGISTER_IP0 = 16, /* linkers' stubs use these two, so no call keeps them */
    REGISTER_IP1 = 17,
    REGISTER_FIRST_SAVED = 19,
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_THREAD_POINTER, /* only ptrace gives it */
    REGISTER_COUNT,
};

enum { GENERAL_REGISTER_COUNT = REGISTER_PC, DWARF_REGISTER_COUNT = REGISTER_PC + 1 };

typedef uint64_t register_mask;

/* perf's `sample_regs_user` mask, and the number of words that a sample then holds. */
#define PERF_REGISTER_MASK UINT64_C(0x1ffffffff)
enum { PERF_REGISTER_COUNT = 33 };

enum call_stage {
    STAGE_NONE,
    STAGE_KNOWN,    /* at an edge of a call, or inside it: the kernel knows which */
    STAGE_REPLACED, /* at an entry, where another call is to be made */
    STAGE_RETURNED, /* just after the `svc`, with the result in x0 */
    STAGE_REWOUND,  /* at the `svc`, to make the call again */
};

/* The registers of a thread in a ptrace stop. */
struct saved_registers {
    struct user_regs_struct user; /* what the thread will go on with */
    uint64_t thread_pointer;
    uint64_t first_argument;
    int number;
    uint8_t stage; /* enum call_stage */
    bool has_first_argument, is_32_bit;
};
