#include "arch/interface/registers.h"

void registers_from_perf(const uint64_t words[PERF_REGISTER_COUNT], struct registers *out)
{
    static const uint8_t order[PERF_REGISTER_COUNT] = {
        REGISTER_RAX, REGISTER_RBX, REGISTER_RCX, REGISTER_RDX,   REGISTER_RSI, REGISTER_RDI,
        REGISTER_FP,  REGISTER_SP,  REGISTER_PC,  REGISTER_FLAGS, REGISTER_R8,  REGISTER_R9,
        REGISTER_R10, REGISTER_R11, REGISTER_R12, REGISTER_R13,   REGISTER_R14, REGISTER_R15,
    };
    *out = (struct registers){0};
    for (unsigned i = 0; i < PERF_REGISTER_COUNT; i++)
        registers_set(out, order[i], words[i]);
}

void registers_from_ptrace(const struct saved_registers *saved, struct registers *out)
{
    *out = (struct registers){
        .value = {saved->user.rax, saved->user.rdx, saved->user.rcx, saved->user.rbx,
                  saved->user.rsi, saved->user.rdi, saved->user.rbp, saved->user.rsp,
                  saved->user.r8, saved->user.r9, saved->user.r10, saved->user.r11, saved->user.r12,
                  saved->user.r13, saved->user.r14, saved->user.r15, saved->user.rip,
                  saved->user.eflags, saved->user.fs_base},
        .known = REGISTER_BIT(REGISTER_COUNT) - 1,
    };
}
