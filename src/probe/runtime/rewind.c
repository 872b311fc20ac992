#include "probe/runtime/rewind.h"

#include "target/memory.h"

enum { STATUS_FLAGS = 0xd5, OVERFLOW_BIT = 11 }; /* those that `lahf` takes, and the other one */

/* As SAVE leaves it. */
struct probe_frame {
    uint64_t rdi, rsi, rdx, rcx;
    uint8_t overflow, status_flags, unused[6];
    uint64_t rax, return_address;
};

bool runtime_rewind_entry(pid_t tid, uint64_t runtime, const struct runtime_routines *routines,
                          struct saved_registers *registers)
{
    const uint64_t offset = stopped_pc(registers) - runtime, sp = stopped_sp(registers);
    struct probe_frame frame;
    uint8_t after_call[STUB_PROBE_RETURN_SIZE];
    if (offset < runtime_offset(routines->entry_begun) ||
        offset > runtime_offset(routines->entry_first_change) ||
        target_read(tid, sp, &frame, sizeof frame) != sizeof frame ||
        target_read(tid, frame.return_address, after_call, sizeof after_call) != sizeof after_call)
        return false;
    struct user_regs_struct *const user = &registers->user;
    user->rdi = frame.rdi;
    user->rsi = frame.rsi;
    user->rdx = frame.rdx;
    user->rcx = frame.rcx;
    user->rax = frame.rax;
    user->eflags &= ~(uint64_t)(STATUS_FLAGS | 1 << OVERFLOW_BIT);
    user->eflags |= (frame.status_flags & STATUS_FLAGS) | (uint64_t)frame.overflow << OVERFLOW_BIT;
    user->rip = stub_probe_call_start(frame.return_address);
    user->rsp = sp + sizeof frame + stub_probe_call_depth(after_call);
    return true;
}
