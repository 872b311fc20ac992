#include "target/ptrace/repair/interrupted_call.h"

#include "base/text.h"
#include "target/descriptor.h"
#include "target/memory.h"
#include "target/ptrace/repair/time_out.h"
#include "target/ptrace/repair/transfer.h"

#include <errno.h>
#include <sys/syscall.h>

enum { RING_BY_INDEX = 1 << 4 }; /* of io_uring_enter; older headers lack it */

static bool is_descriptor_of(pid_t tid, uint64_t fd, const char *kind)
{
    AUTO_FREE char *link = descriptor_link(tid, (int)fd);
    return link && text_equal(link, kind);
}

/* Whether a stop alone can fail this call with EINTR. After a signal handler, the first argument is
 * whatever that returned. */
static bool fails_by_stop(pid_t tid, const struct saved_registers *saved)
{
    const uint64_t first = stopped_call_argument(saved, 0);
    switch (stopped_call_number(saved)) {
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return is_descriptor_of(tid, first, "anon_inode:[eventpoll]");
    case SYS_io_uring_enter:
        return stopped_call_argument(saved, 3) & RING_BY_INDEX ||
               is_descriptor_of(tid, first, "anon_inode:[io_uring]");
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
        return target_read(tid, first, &(uint64_t){0}, sizeof(uint64_t)) == sizeof(uint64_t);
    case SYS_semop:
    case SYS_semtimedop:
        return true;
    case SYS_splice:
        return descriptor_socket(tid, (int)first).is_socket ||
               (descriptor_is_pipe(tid, (int)first) &&
                descriptor_socket(tid, (int)stopped_call_argument(saved, 2)).is_socket);
    default:
        return time_out_may_be_set(tid, (int)first, stopped_call_number(saved));
    }
}

/* A frame stays after its handler, and a loop may wait with the same registers again. So a frame
 * counts only once. */
static bool is_back_from_handler(pid_t tid, const struct saved_registers *saved)
{
    const uint64_t spare =
        stopped_call_find_signal_frame(saved, stopped_sp(saved), target_reader, &tid);
    uint64_t word = 0;
    if (spare && target_read(tid, spare, &word, sizeof word) == sizeof word)
        target_write(tid, spare, &(uint64_t){~word}, sizeof word);
    return spare;
}

static enum call_repair restart(pid_t tid, struct saved_registers *saved)
{
    if (stopped_call_lacks_argument(saved))
        return CALL_CUT_SHORT;
    if (stopped_call_is_inferred(saved) && !fails_by_stop(tid, saved))
        return CALL_UNHARMED;
    if (stopped_call_is_inferred(saved) && is_back_from_handler(tid, saved))
        return CALL_OVER;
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
    if (repair == CALL_RESTARTED || repair == CALL_CONTINUED || repair == CALL_IN_DOUBT)
        saved_registers_write(tid, saved);
    return repair;
}
