#include "target/ptrace/repair/time_out.h"

#include "base/clock.h"
#include "target/descriptor.h"
#include "target/memory.h"
#include "target/ptrace/repair/call_stub.h"
#include "target/sandbox.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { LONGEST_TIME_OUT_SECONDS = 1 << 30 };

/* Of io_uring_enter; older headers lack them. */
enum { RING_EXTENDED_ARGUMENT = 1 << 3, RING_ABSOLUTE_TIME = 1 << 5, RING_REGISTERED = 1 << 6 };
struct ring_argument {
    uint64_t mask, sizes, time_out;
};

/* What goes on the stack of a thread that is asked. */
struct question {
    struct transfer_frame frame;
    struct timeval time;
    socklen_t size;
};

static uint64_t in_ns(time_t seconds, uint64_t rest_ns)
{
    return seconds > LONGEST_TIME_OUT_SECONDS ? 0 : (uint64_t)seconds * NS_PER_SECOND + rest_ns;
}

static uint64_t time_at(pid_t tid, uint64_t address)
{
    struct timespec time;
    if (!address || target_read(tid, address, &time, sizeof time) != sizeof time)
        return 0;
    return in_ns(time.tv_sec, (uint64_t)time.tv_nsec);
}

static uint64_t time_of_ring(pid_t tid, const struct saved_registers *saved)
{
    const uint64_t flags = stopped_call_argument(saved, 3);
    struct ring_argument argument;
    if (!(flags & RING_EXTENDED_ARGUMENT) || flags & (RING_ABSOLUTE_TIME | RING_REGISTERED) ||
        target_read(tid, stopped_call_argument(saved, 4), &argument, sizeof argument) !=
            sizeof argument)
        return 0;
    return time_at(tid, argument.time_out);
}

static struct time_out of_socket(pid_t tid, int fd, int option, int64_t result)
{
    struct timeval time;
    if (descriptor_socket_option(tid, fd, option, &time, sizeof time))
        return (struct time_out){in_ns(time.tv_sec, (uint64_t)time.tv_usec * NS_PER_US), result};
    return (struct time_out){0, result, descriptor_socket(tid, fd).is_socket ? option : 0};
}

/* Of a call on a socket; 0 for any other. */
static int time_out_option(int64_t number)
{
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return SO_RCVTIMEO;
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect:
        return SO_SNDTIMEO;
    default:
        return 0;
    }
}

bool time_out_may_be_set(pid_t tid, int fd, int64_t number)
{
    const int option = time_out_option(number);
    struct timeval time;
    return option && descriptor_socket(tid, fd).is_socket &&
           (!descriptor_socket_option(tid, fd, option, &time, sizeof time) || time.tv_sec ||
            time.tv_usec);
}

struct time_out time_out_of_call(pid_t tid, const struct saved_registers *saved)
{
    const int fd = (int)stopped_call_argument(saved, 0);
    const uint64_t fourth = stopped_call_argument(saved, 3);
    const int64_t number = stopped_call_number(saved);
    switch (syscall_successor(number)) {
    case SYS_epoll_pwait:
        return (struct time_out){(uint64_t)MAX((int)fourth, 0) * NS_PER_MS};
    case SYS_epoll_pwait2:
        return (struct time_out){time_at(tid, fourth)};
    case SYS_io_getevents:
        return (struct time_out){time_at(tid, stopped_call_argument(saved, 4))};
    case SYS_io_uring_enter:
        return (struct time_out){time_of_ring(tid, saved), -ETIME};
    case SYS_rt_sigtimedwait:
        return (struct time_out){time_at(tid, stopped_call_argument(saved, 2)), -EAGAIN};
    case SYS_semtimedop:
        return (struct time_out){time_at(tid, fourth), -EAGAIN};
    case SYS_connect:
        return of_socket(tid, fd, SO_SNDTIMEO,
                         descriptor_socket(tid, fd).is_local ? -EAGAIN : -EINPROGRESS);
    default:
        return time_out_option(number) ? of_socket(tid, fd, time_out_option(number), -EAGAIN)
                                       : (struct time_out){0};
    }
}

bool time_out_ask(pid_t tid, const struct saved_registers *entry, int option)
{
    struct question question = {.size = sizeof question.time};
    const uint64_t place = call_stub_frame_place(entry, sizeof question);
    const bool is_safe = sandbox_of(tid) == SANDBOX_NONE &&
                         transfer_stub_can_return(stopped_pc(entry), target_reader, &tid);
    const uint64_t stub = is_safe ? call_stub_install(tid) : 0;
    struct saved_registers asking = *entry;
    transfer_stub_replace_call(&asking, SYS_getsockopt, stub, place, &question.frame);
    stopped_call_set_argument(&asking, 1, SOL_SOCKET);
    stopped_call_set_argument(&asking, 2, (uint64_t)option);
    stopped_call_set_argument(&asking, 3, place + offsetof(struct question, time));
    stopped_call_set_argument(&asking, 4, place + offsetof(struct question, size));
    return stub && target_write(tid, place, &question, sizeof question) &&
           saved_registers_write(tid, &asking);
}

uint64_t time_out_answer(pid_t tid, const struct saved_registers *exit)
{
    struct question question;
    if (target_read(tid, stopped_sp(exit), &question, sizeof question) != sizeof question)
        return 0;
    return in_ns(question.time.tv_sec, (uint64_t)question.time.tv_usec * NS_PER_US);
}
