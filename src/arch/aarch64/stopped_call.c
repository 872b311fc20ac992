/* The kernel forgets a thread's system call before it stops the thread for a signal or a tracer. By
 * then it has either set the thread back to the `svc`, or put the result in place of the first
 * argument. This file works out which, and shows every stop alike: after the `svc`, with a result.
 */
#include "arch/interface/stopped_call.h"

#include "arch/aarch64/encoding.h"
#include "base/memory.h"

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    NO_CALL = -1,
    /* The kernel's frame for a handler is larger than the first, if vector registers are. */
    USUAL_SIGNAL_FRAME = 4704,
    LARGEST_SIGNAL_FRAME = 16 << 10,
};

static bool use_set(enum __ptrace_request request, pid_t tid, long set, struct iovec *range)
{
    return ptrace(request, tid, set, range) == 0;
}

static bool write_number(pid_t tid, int number)
{
    return use_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL,
                   &(struct iovec){&number, sizeof number});
}

static bool write_general(pid_t tid, struct user_regs_struct user)
{
    return use_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){&user, sizeof user});
}

/* The kernel keeps it, but tells it only at a call's entry, which it knows by the stop's code. So
 * that code is changed for the question. Giving the call's number back instead, to ask /proc, makes
 * newer kernels overwrite the argument. */
static void fetch_first_argument(pid_t tid, struct saved_registers *saved)
{
    siginfo_t stop;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) != 0)
        return;
    siginfo_t at_entry = stop;
    at_entry.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    if (ptrace(PTRACE_SETSIGINFO, tid, NULL, &at_entry) != 0)
        return;
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call);
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
    saved->has_first_argument = call.op == PTRACE_SYSCALL_INFO_SECCOMP;
    saved->first_argument = call.seccomp.args[0];
}

/* A new program starts with nothing in them. */
static bool is_fresh_from_exec(const struct user_regs_struct *user)
{
    static const struct user_regs_struct none;
    return memcmp(user->regs, none.regs, sizeof none.regs) == 0;
}

static void infer_call(pid_t tid, struct saved_registers *saved)
{
    const uint64_t pc = saved->user.pc;
    uint64_t words = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, pc - WORD, 0);
    /* One of the two may be beyond the end of the mapping. */
    if (words == UINT64_MAX)
        words = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, pc, 0) << 32;
    saved->number = (int)saved->user.regs[REGISTER_CALL_NUMBER];
    if (is_fresh_from_exec(&saved->user)) {
        saved->stage = STAGE_RETURNED;
        saved->number = SYS_execve;
    } else if ((uint32_t)words == SYSTEM_CALL) {
        saved->stage = STAGE_RETURNED;
        fetch_first_argument(tid, saved);
    } else if (words >> 32 == SYSTEM_CALL) {
        saved->stage = STAGE_REWOUND;
        saved->first_argument = saved->user.regs[0];
        saved->has_first_argument = true;
    }
}

bool saved_registers_read(pid_t tid, struct saved_registers *out)
{
    *out = (struct saved_registers){.number = NO_CALL};
    struct iovec general = {&out->user, sizeof out->user};
    if (!use_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, &general))
        return false;
    out->is_32_bit = general.iov_len < sizeof out->user;
    if (out->is_32_bit)
        return true;
    use_set(PTRACE_GETREGSET, tid, NT_ARM_TLS,
            &(struct iovec){&out->thread_pointer, sizeof out->thread_pointer});
    use_set(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL,
            &(struct iovec){&out->number, sizeof out->number});
    if (out->number == NO_CALL) {
        infer_call(tid, out);
    } else {
        out->stage = STAGE_KNOWN;
        fetch_first_argument(tid, out);
    }
    return true;
}

/* The registers and the number go in separately, and profkit may be killed in between. A call that
 * is being replaced has no valid descriptor meanwhile, so it can only fail. */
bool saved_registers_write(pid_t tid, const struct saved_registers *saved)
{
    if (saved->stage == STAGE_REPLACED) {
        struct user_regs_struct harmless = saved->user;
        harmless.regs[0] = UINT64_MAX;
        return write_general(tid, harmless) && write_number(tid, saved->number) &&
               write_general(tid, saved->user);
    }
    return write_general(tid, saved->user) &&
           write_number(tid, saved->stage == STAGE_KNOWN ? saved->number : NO_CALL);
}

bool stopped_in_32_bit_code(const struct saved_registers *saved)
{
    return saved->is_32_bit;
}

uint64_t stopped_pc(const struct saved_registers *saved)
{
    return saved->user.pc + (saved->stage == STAGE_REWOUND ? WORD : 0);
}

uint64_t stopped_sp(const struct saved_registers *saved)
{
    return saved->user.sp;
}

int64_t stopped_call_number(const struct saved_registers *saved)
{
    return saved->stage == STAGE_NONE || saved->number < 0 ? NO_CALL : saved->number;
}

/* A fault leaves no mark. */
bool stopped_in_kernel(const struct saved_registers *saved)
{
    return saved->stage != STAGE_NONE;
}

bool stopped_call_is_inferred(const struct saved_registers *saved)
{
    return saved->stage == STAGE_RETURNED || saved->stage == STAGE_REWOUND;
}

bool stopped_call_lacks_argument(const struct saved_registers *saved)
{
    return !saved->has_first_argument;
}

/* A stop at a call's edge borrows x7. */
static bool holds_registers(const uint8_t *frame, const struct user_regs_struct *user)
{
    const size_t borrowed = offsetof(struct user_regs_struct, regs[7]);
    const size_t rest = borrowed + sizeof user->regs[7];
    return memcmp(frame, user, borrowed) == 0 &&
           memcmp(frame + rest, (const uint8_t *)user + rest,
                  offsetof(struct user_regs_struct, pstate) - rest) == 0;
}

uint64_t stopped_call_find_signal_frame(const struct saved_registers *saved, uint64_t top,
                                        memory_reader *read, void *context)
{
    uint8_t below[LARGEST_SIGNAL_FRAME];
    size_t size = sizeof below;
    if (read(context, top - size, below, size) != size)
        size = USUAL_SIGNAL_FRAME;
    const uint64_t start = top - size;
    if (size != sizeof below && read(context, start, below, size) != size)
        return 0;
    for (size_t at = -start % sizeof(uint64_t); at + sizeof saved->user <= size;
         at += sizeof(uint64_t))
        if (holds_registers(below + at, &saved->user))
            return start + at + offsetof(struct user_regs_struct, regs[REGISTER_IP0]);
    return 0;
}

int64_t stopped_call_result(const struct saved_registers *saved)
{
    return saved->stage == STAGE_REWOUND ? RESULT_RESTART_UNLESS_HANDLED
                                         : (int64_t)saved->user.regs[0];
}

void stopped_call_set_result(struct saved_registers *saved, int64_t result)
{
    const bool rewinds = stopped_call_is_inferred(saved) && result == RESULT_RESTART_UNLESS_HANDLED;
    saved->user.pc = stopped_pc(saved) - (rewinds ? WORD : 0);
    saved->user.regs[0] = rewinds ? saved->first_argument : (uint64_t)result;
    if (stopped_call_is_inferred(saved))
        saved->stage = rewinds ? STAGE_REWOUND : STAGE_RETURNED;
}

void stopped_call_forget(struct saved_registers *saved)
{
    saved->stage = STAGE_NONE;
}

uint64_t stopped_call_argument(const struct saved_registers *saved, unsigned index)
{
    return index ? saved->user.regs[index] : saved->first_argument;
}

void stopped_call_set_argument(struct saved_registers *saved, unsigned index, uint64_t value)
{
    if (index)
        saved->user.regs[index] = value;
    else
        saved->first_argument = value;
}
