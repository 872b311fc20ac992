#include "target/ptrace/repair/interrupted_call.h"

#include "base/text.h"
#include "target/descriptor.h"
#include "target/memory.h"
#include "target/ptrace/repair/time_out.h"
#include "target/ptrace/repair/transfer.h"

#include <errno.h>
#include <sys/syscall.h>

/* Whether a stop alone can fail this call with EINTR. After a handler on a stack of its own, which
 * leaves no trace, the first argument is whatever that returned. */
static bool fails_by_stop(pid_t tid, const struct saved_registers *saved)
{
    const uint64_t first = stopped_call_argument(saved, 0);
    const int64_t number = stopped_call_number(saved);
    switch (number) {
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2: {
        AUTO_FREE char *link = descriptor_link(tid, (int)first);
        return link && text_equal(link, "anon_inode:[eventpoll]");
    }
    case SYS_rt_sigtimedwait:
        return target_read(tid, first, &(uint64_t){0}, sizeof(uint64_t)) == sizeof(uint64_t);
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    case SYS_semop:
    case SYS_semtimedop:
        return true;
    default:
        return time_out_option(number) && descriptor_socket(tid, (int)first).is_socket;
    }
}

static enum call_repair restart(pid_t tid, struct saved_registers *saved)
{
    const enum call_doubt doubt = stopped_call_doubt(saved, target_reader, &tid);
    if (doubt == CALL_LACKS_ARGUMENT)
        return CALL_CUT_SHORT;
    if (doubt == CALL_MAY_BE_OVER ||
        (stopped_call_is_inferred(saved) && !fails_by_stop(tid, saved)))
        return CALL_UNHARMED;
    stopped_call_set_result(saved, RESULT_RESTART_UNLESS_HANDLED);
    return CALL_RESTARTED;
}

enum call_repair interrupted_call_repair(pid_t tid, struct saved_registers *saved)
{
    const int64_t number = stopped_call_number(saved);
    /* `close` has released its descriptor even when it fails. */
    if (number < 0 || number == SYS_close)
        return CALL_UNHARMED;
    const enum call_repair repair =
        stopped_call_result(saved) == -EINTR ? restart(tid, saved) : transfer_continue(tid, saved);
    if (repair == CALL_RESTARTED || repair == CALL_CONTINUED)
        saved_registers_write(tid, saved);
    return repair;
}
