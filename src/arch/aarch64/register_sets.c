#include "arch/interface/stopped_call.h"

#include "arch/aarch64/encoding.h"

void registers_from_perf(const uint64_t words[PERF_REGISTER_COUNT], struct registers *out)
{
    *out = (struct registers){0};
    for (unsigned id = 0; id < PERF_REGISTER_COUNT; id++)
        registers_set(out, id, words[id]);
}

/* In a call they are as perf and /proc show them: after the `svc`, with all the arguments. */
void registers_from_ptrace(const struct saved_registers *saved, struct registers *out)
{
    *out = (struct registers){.known = REGISTER_BIT(REGISTER_COUNT) - 1};
    memcpy(out->value, saved->user.regs, sizeof saved->user.regs);
    out->value[REGISTER_SP] = saved->user.sp;
    out->value[REGISTER_PC] = stopped_pc(saved);
    out->value[REGISTER_THREAD_POINTER] = saved->thread_pointer;
    /* Only its result tells a new thread from its creator. */
    if (saved->has_first_argument && !is_clone_call(saved->number))
        out->value[0] = saved->first_argument;
}

void registers_from_sleeper(uint64_t sp, uint64_t pc, const uint64_t *arguments,
                            struct registers *out)
{
    *out = (struct registers){0};
    registers_set(out, REGISTER_SP, sp);
    registers_set(out, REGISTER_PC, pc);
    for (unsigned id = 0; arguments && id < ARGUMENT_COUNT; id++)
        registers_set(out, id, arguments[id]);
}

uint64_t registers_argument(const struct registers *registers, unsigned index)
{
    return registers->value[index];
}

bool registers_are_of_call(const struct registers *registers, memory_reader *read, void *context)
{
    uint32_t last = 0;
    read(context, registers->value[REGISTER_PC] - sizeof last, &last, sizeof last);
    return last == SYSTEM_CALL;
}

/* A fault leaves no mark in them. */
bool registers_are_of_fault(const struct registers *registers)
{
    (void)registers;
    return false;
}
