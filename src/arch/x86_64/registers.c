#include "arch/x86_64/registers.h"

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

void registers_from_ptrace(const struct user_regs_struct *saved, struct registers *out)
{
    *out = (struct registers){
        .value = {saved->rax, saved->rdx, saved->rcx, saved->rbx, saved->rsi, saved->rdi,
                  saved->rbp, saved->rsp, saved->r8, saved->r9, saved->r10, saved->r11, saved->r12,
                  saved->r13, saved->r14, saved->r15, saved->rip, saved->eflags, saved->fs_base},
        .known = REGISTER_BIT(REGISTER_COUNT) - 1,
    };
}
