#include "target/ptrace/repair/interrupted_call.h"

#include "base/clock.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/ptrace/repair/transfer.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { LONGEST_TIME_OUT_SECONDS = 1 << 30 };

enum call_repair interrupted_call_repair(pid_t tid, struct saved_registers *saved)
{
    const int64_t number = stopped_call_number(saved);
    /* `close` has released its descriptor even when it fails. */
    if (number < 0 || number == SYS_close)
        return CALL_UNHARMED;
    enum call_repair repair = CALL_RESTARTED;
    if (stopped_call_result(saved) == -EINTR)
        stopped_call_set_result(saved, RESULT_RESTART_UNLESS_HANDLED);
    else
        repair = transfer_continue(tid, saved);
    if (repair == CALL_RESTARTED || repair == CALL_CONTINUED)
        saved_registers_write(tid, saved);
    return repair;
}

static uint64_t time_out_at(pid_t tid, uint64_t address)
{
    struct timespec time;
    if (!address || target_read(tid, address, &time, sizeof time) != sizeof time ||
        time.tv_sec > LONGEST_TIME_OUT_SECONDS)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t time_out_of_socket(pid_t tid, const struct saved_registers *saved, int option)
{
    struct timeval time;
    if (!proc_socket_option(tid, (int)stopped_call_argument(saved, 0), option, &time,
                            sizeof time) ||
        time.tv_sec > LONGEST_TIME_OUT_SECONDS)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

static uint64_t time_out_of(pid_t tid, const struct saved_registers *saved)
{
    switch (syscall_successor(stopped_call_number(saved))) {
    case SYS_epoll_pwait:
        return (uint64_t)MAX((int)stopped_call_argument(saved, 3), 0) * NS_PER_MS;
    case SYS_rt_sigtimedwait:
        return time_out_at(tid, stopped_call_argument(saved, 2));
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return time_out_at(tid, stopped_call_argument(saved, 3));
    case SYS_io_getevents:
        return time_out_at(tid, stopped_call_argument(saved, 4));
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return time_out_of_socket(tid, saved, SO_RCVTIMEO);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return time_out_of_socket(tid, saved, SO_SNDTIMEO);
    default:
        return 0;
    }
}

bool interrupted_call_time_out(pid_t tid, const struct saved_registers *saved, uint64_t *ns,
                               int64_t *result)
{
    const int64_t number = syscall_successor(stopped_call_number(saved));
    const bool counts_events =
        number == SYS_epoll_pwait || number == SYS_epoll_pwait2 || number == SYS_io_getevents;
    *result = counts_events ? 0 : -EAGAIN;
    *ns = time_out_of(tid, saved);
    return *ns > 0;
}
