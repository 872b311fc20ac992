#include "arch/x86_64/stopped_call.h"

enum { CODE_SEGMENT_32_BIT = 0x23, RESUME_FLAG = 1 << 16, ARGUMENT_COUNT = 6 };

static const size_t argument_offsets[ARGUMENT_COUNT] = {
    offsetof(struct user_regs_struct, rdi), offsetof(struct user_regs_struct, rsi),
    offsetof(struct user_regs_struct, rdx), offsetof(struct user_regs_struct, r10),
    offsetof(struct user_regs_struct, r8),  offsetof(struct user_regs_struct, r9)};

bool stopped_in_32_bit_code(const struct user_regs_struct *saved)
{
    return saved->cs == CODE_SEGMENT_32_BIT;
}

int64_t stopped_call_number(const struct user_regs_struct *saved)
{
    return stopped_in_32_bit_code(saved) || (int64_t)saved->orig_rax < 0 ? -1
                                                                         : (int64_t)saved->orig_rax;
}

bool stopped_in_kernel(const struct user_regs_struct *saved)
{
    /* The CPU sets the resume flag when an instruction faults. */
    return (int64_t)saved->orig_rax >= 0 || (saved->eflags & RESUME_FLAG);
}

int64_t stopped_call_result(const struct user_regs_struct *saved)
{
    return (int64_t)saved->rax;
}

void stopped_call_set_result(struct user_regs_struct *saved, int64_t result)
{
    saved->rax = (uint64_t)result;
}

uint64_t stopped_call_argument(const struct user_regs_struct *saved, unsigned index)
{
    return *(const unsigned long long *)((const char *)saved + argument_offsets[index]);
}

void stopped_call_set_argument(struct user_regs_struct *saved, unsigned index, uint64_t value)
{
    *(unsigned long long *)((char *)saved + argument_offsets[index]) = value;
}

uint64_t stopped_pc(const struct user_regs_struct *saved)
{
    return saved->rip;
}

uint64_t stopped_sp(const struct user_regs_struct *saved)
{
    return saved->rsp;
}

void registers_from_sleeper(uint64_t sp, uint64_t pc, const uint64_t *arguments,
                            struct registers *out)
{
    static const uint8_t ids[ARGUMENT_COUNT] = {REGISTER_RDI, REGISTER_RSI, REGISTER_RDX,
                                                REGISTER_R10, REGISTER_R8,  REGISTER_R9};
    *out = (struct registers){0};
    registers_set(out, REGISTER_SP, sp);
    registers_set(out, REGISTER_PC, pc);
    for (size_t i = 0; arguments && i < ARGUMENT_COUNT; i++)
        registers_set(out, ids[i], arguments[i]);
}

uint64_t registers_first_argument(const struct registers *registers)
{
    return registers->value[REGISTER_RDI];
}

void transfer_frame_save(const struct user_regs_struct *saved, struct transfer_frame *out)
{
    *out = (struct transfer_frame){saved->rax,
                                   {saved->rdi, saved->rsi, saved->rdx, saved->r10},
                                   saved->rip,
                                   saved->eflags,
                                   saved->rsp};
}

void transfer_stub_enter(struct user_regs_struct *saved, int64_t number, uint64_t stub,
                         uint64_t frame)
{
    saved->rax = (uint64_t)number;
    saved->orig_rax = UINT64_MAX;
    saved->rip = stub;
    saved->rsp = frame;
}

void transfer_frame_restore(const struct transfer_frame *frame, int64_t number, uint64_t more,
                            struct user_regs_struct *saved)
{
    for (unsigned i = 0; i < sizeof frame->arguments / sizeof frame->arguments[0]; i++)
        stopped_call_set_argument(saved, i, frame->arguments[i]);
    saved->rax = frame->done + more;
    saved->orig_rax = (uint64_t)number;
    saved->rip = saved->rcx = frame->pc;
    saved->eflags = saved->r11 = frame->flags;
    saved->rsp = frame->sp;
}
