#include "arch/interface/stopped_thread.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <unistd.h>

/* The kernel's own errors, which never reach a program. */
enum { RESTART_SYS = 512, RESTART_NO_HANDLER = 514, RESTART_BLOCK = 516 };
/* cs, gs, fs and ss of 64-bit user code, as a signal frame packs them. */
#define USER_SEGMENTS UINT64_C(0x002b000000000033)

struct detour_frame thread_detour_frame(const struct saved_registers *saved, uint64_t signal_mask,
                                        uint64_t *resume)
{
    struct detour_frame frame = {signal_mask,     saved->user.rax, saved->user.rdi, saved->user.rsi,
                                 saved->user.rdx, saved->user.r10, saved->user.r8,  saved->user.r9,
                                 saved->user.rcx, saved->user.r11, saved->user.rsp};
    const uint64_t error = (int64_t)saved->user.orig_rax >= 0 ? -saved->user.rax : 0;
    *resume = saved->user.rip;
    if ((error >= RESTART_SYS && error <= RESTART_NO_HANDLER) || error == RESTART_BLOCK) {
        frame.rax = error == RESTART_BLOCK ? SYS_restart_syscall : saved->user.orig_rax;
        *resume -= SYSCALL_SIZE;
    }
    return frame;
}

struct saved_registers thread_detour_registers(const struct saved_registers *saved, uint64_t code,
                                               uint64_t frame, const struct system_call *call)
{
    struct saved_registers registers = *saved;
    registers.user.rip = code;
    registers.user.rsp = frame;
    registers.user.orig_rax = UINT64_MAX;
    registers.user.rax = (uint64_t)call->number;
    registers.user.rdi = call->arguments[0];
    registers.user.rsi = call->arguments[1];
    registers.user.rdx = call->arguments[2];
    registers.user.r10 = call->arguments[3];
    registers.user.r8 = call->arguments[4];
    registers.user.r9 = call->arguments[5];
    return registers;
}

bool signal_frame_find(const uint64_t *words, size_t count, size_t *index, struct signal_frame *out)
{
    for (size_t i = MAX(*index, (size_t)REG_CSGSFS); i < count; i++) {
        if (words[i] != USER_SEGMENTS)
            continue;
        const size_t first = i - REG_CSGSFS;
        *out =
            (struct signal_frame){first + REG_RIP, words[first + REG_RIP], words[first + REG_RSP]};
        *index = i + 1;
        return true;
    }
    return false;
}

void thread_set_pc(struct saved_registers *saved, uint64_t pc)
{
    saved->user.rip = pc;
}

void thread_set_sp(struct saved_registers *saved, uint64_t sp)
{
    saved->user.rsp = sp;
}

uint64_t thread_block(const struct saved_registers *saved)
{
    return saved->user.gs_base;
}

void thread_set_block(struct saved_registers *saved, uint64_t address)
{
    saved->user.gs_base = address;
}

bool thread_set_own_block(const void *block)
{
    return syscall(SYS_arch_prctl, ARCH_SET_GS, block) == 0;
}
