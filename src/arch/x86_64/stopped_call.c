#include "arch/interface/stopped_call.h"

#include <sys/ptrace.h>

enum { CODE_SEGMENT_32_BIT = 0x23, RESUME_FLAG = 1 << 16, ARGUMENT_COUNT = 6 };

static const size_t argument_offsets[ARGUMENT_COUNT] = {
    offsetof(struct saved_registers, user.rdi), offsetof(struct saved_registers, user.rsi),
    offsetof(struct saved_registers, user.rdx), offsetof(struct saved_registers, user.r10),
    offsetof(struct saved_registers, user.r8),  offsetof(struct saved_registers, user.r9)};

/* Unlike PTRACE_GETREGSET, this gives one layout for 32-bit threads too. */
bool saved_registers_read(pid_t tid, struct saved_registers *out)
{
    return ptrace(PTRACE_GETREGS, tid, 0, &out->user) == 0;
}

bool saved_registers_write(pid_t tid, const struct saved_registers *saved)
{
    return ptrace(PTRACE_SETREGS, tid, 0, &saved->user) == 0;
}

bool stopped_in_32_bit_code(const struct saved_registers *saved)
{
    return saved->user.cs == CODE_SEGMENT_32_BIT;
}

int64_t stopped_call_number(const struct saved_registers *saved)
{
    return stopped_in_32_bit_code(saved) || (int64_t)saved->user.orig_rax < 0
               ? -1
               : (int64_t)saved->user.orig_rax;
}

bool stopped_in_kernel(const struct saved_registers *saved)
{
    /* The CPU sets the resume flag when an instruction faults. */
    return (int64_t)saved->user.orig_rax >= 0 || (saved->user.eflags & RESUME_FLAG);
}

int64_t stopped_call_result(const struct saved_registers *saved)
{
    return (int64_t)saved->user.rax;
}

void stopped_call_set_result(struct saved_registers *saved, int64_t result)
{
    saved->user.rax = (uint64_t)result;
}

void stopped_call_forget(struct saved_registers *saved)
{
    saved->user.orig_rax = UINT64_MAX;
}

uint64_t stopped_call_argument(const struct saved_registers *saved, unsigned index)
{
    return *(const unsigned long long *)((const char *)saved + argument_offsets[index]);
}

void stopped_call_set_argument(struct saved_registers *saved, unsigned index, uint64_t value)
{
    *(unsigned long long *)((char *)saved + argument_offsets[index]) = value;
}

uint64_t stopped_pc(const struct saved_registers *saved)
{
    return saved->user.rip;
}

uint64_t stopped_sp(const struct saved_registers *saved)
{
    return saved->user.rsp;
}

bool stopped_call_is_inferred(const struct saved_registers *saved)
{
    (void)saved;
    return false;
}

bool stopped_call_lacks_argument(const struct saved_registers *saved)
{
    (void)saved;
    return false;
}

uint64_t stopped_call_find_signal_frame(const struct saved_registers *saved, uint64_t top,
                                        memory_reader *read, void *context)
{
    (void)saved, (void)top, (void)read, (void)context;
    return 0;
}

static const uint8_t ARGUMENT_IDS[ARGUMENT_COUNT] = {REGISTER_RDI, REGISTER_RSI, REGISTER_RDX,
                                                     REGISTER_R10, REGISTER_R8,  REGISTER_R9};

void registers_from_sleeper(uint64_t sp, uint64_t pc, const uint64_t *arguments,
                            struct registers *out)
{
    *out = (struct registers){0};
    registers_set(out, REGISTER_SP, sp);
    registers_set(out, REGISTER_PC, pc);
    for (size_t i = 0; arguments && i < ARGUMENT_COUNT; i++)
        registers_set(out, ARGUMENT_IDS[i], arguments[i]);
}

uint64_t registers_argument(const struct registers *registers, unsigned index)
{
    return registers->value[ARGUMENT_IDS[index]];
}

/* `syscall` leaves its return address in RCX. */
bool registers_are_of_call(const struct registers *registers, memory_reader *read, void *context)
{
    (void)read, (void)context;
    return registers->value[REGISTER_RCX] == registers->value[REGISTER_PC];
}

bool registers_are_of_fault(const struct registers *registers)
{
    return registers->value[REGISTER_FLAGS] & RESUME_FLAG;
}

bool transfer_stub_can_return(uint64_t pc, memory_reader *read, void *context)
{
    (void)pc, (void)read, (void)context;
    return true;
}

void transfer_frame_save(const struct saved_registers *saved, struct transfer_frame *out)
{
    *out = (struct transfer_frame){
        saved->user.rax,
        {saved->user.rdi, saved->user.rsi, saved->user.rdx, saved->user.r10, saved->user.r8},
        saved->user.rip,
        saved->user.eflags,
        saved->user.rsp};
}

void transfer_frame_unwind(const struct transfer_frame *frame, struct registers *registers)
{
    registers_set(registers, REGISTER_PC, frame->pc);
    registers_set(registers, REGISTER_SP, frame->sp);
}

void transfer_stub_enter(struct saved_registers *saved, int64_t number, uint64_t stub,
                         uint64_t frame)
{
    saved->user.rax = (uint64_t)number;
    saved->user.orig_rax = UINT64_MAX;
    saved->user.rip = stub;
    saved->user.rsp = frame;
}

void transfer_stub_replace_call(struct saved_registers *saved, int64_t number, uint64_t stub,
                                uint64_t frame, struct transfer_frame *out)
{
    transfer_frame_save(saved, out);
    out->done = saved->user.orig_rax;
    out->pc -= SYSCALL_SIZE;
    saved->user.orig_rax = (uint64_t)number;
    saved->user.rip = stub + SYSCALL_SIZE;
    saved->user.rsp = frame;
}

void transfer_frame_restore(const struct transfer_frame *frame, int64_t number, uint64_t more,
                            struct saved_registers *saved)
{
    for (unsigned i = 0; i < sizeof frame->arguments / sizeof frame->arguments[0]; i++)
        stopped_call_set_argument(saved, i, frame->arguments[i]);
    saved->user.rax = frame->done + more;
    saved->user.orig_rax = (uint64_t)number;
    saved->user.rip = saved->user.rcx = frame->pc;
    saved->user.eflags = saved->user.r11 = frame->flags;
    saved->user.rsp = frame->sp;
}
