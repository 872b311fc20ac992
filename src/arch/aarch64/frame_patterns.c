/* The short, fixed pieces of code that frames.h recognises. */
#include "arch/aarch64/encoding.h"

#include <signal.h>
#include <ucontext.h>

enum { LONGEST_CLONE_TAIL = 12, CLONE_SETUP = 2 };

static const uint32_t MOVE_X19_TO_X0 = 0xaa1303e0;

bool code_follows_call(struct code_position code)
{
    return code.at % WORD == 0 && transfer_is_call(transfer_at(code, -1));
}

/* Go's runtime loads the frame pointer with the stack that it changes to. */
bool code_starts_frame(struct code_position code)
{
    (void)code;
    return false;
}

bool code_runs_straight_to(struct code_position code)
{
    for (ptrdiff_t back = 1; (size_t)back * WORD <= code.at; back++)
        if (transfer_at(code, -back) >= JUMPS)
            return false;
    return code.at % WORD == 0;
}

static bool calls_kernel(struct code_position code, ptrdiff_t index, unsigned number)
{
    return word_at(code, index) == SYSTEM_CALL &&
           (sets_number(word_at(code, index - 1), REGISTER_CALL_NUMBER, number) ||
            sets_number(word_at(code, index - CLONE_SETUP), REGISTER_CALL_NUMBER, number));
}

/* After `clone` the parent returns. The child's code follows: it makes one call, and exits. */
static enum clone_part part_of_tail(struct code_position code, ptrdiff_t call)
{
    ptrdiff_t child = 0, end = call + 1;
    bool has_returned = false;
    for (; !calls_kernel(code, end, SYS_exit); end++) {
        if (end - call > 2 * LONGEST_CLONE_TAIL)
            return CLONE_NONE;
        if (transfer_at(code, end) == RETURNS || transfer_at(code, end) == JUMPS) {
            child = end + 1;
            has_returned = true;
        }
    }
    if (!has_returned || end < -1)
        return CLONE_NONE;
    return child <= 0 ? CLONE_CHILD : CLONE_BOTH;
}

enum clone_part code_part_of_clone(struct code_position code)
{
    for (ptrdiff_t back = 1; back <= LONGEST_CLONE_TAIL; back++)
        if (calls_kernel(code, -back, SYS_clone) || calls_kernel(code, -back, SYS_clone3))
            return part_of_tail(code, -back);
    return CLONE_NONE;
}

/* The place may be at the move, at the system call or after it. */
bool code_is_signal_return(struct code_position code)
{
    for (ptrdiff_t index = -1; index <= 1; index++)
        if (word_at(code, index) == SYSTEM_CALL &&
            sets_number(word_at(code, index - 1), REGISTER_CALL_NUMBER, SYS_rt_sigreturn))
            return true;
    return false;
}

/* It goes on to the coroutine's successor, which is in x19. */
bool code_is_coroutine_base(struct code_position code)
{
    const ptrdiff_t first = is_landing_pad(word_at(code, 0)) || word_at(code, 0) == NO_OPERATION;
    return word_at(code, first) == MOVE_X19_TO_X0 && transfer_at(code, first + 1) == BRANCHES &&
           !code_follows_call(code);
}

/* A result is already where the first argument goes. */
bool code_passes_result_on(struct code_position code, int64_t *distance)
{
    return transfer_of(word_at(code, 0), distance) == CALLS;
}

size_t signal_frame_offset(unsigned id)
{
    return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) + id * sizeof(uint64_t);
}
