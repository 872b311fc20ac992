#include "target/ptrace/repair/transfer.h"

#include "target/descriptor.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/ptrace/repair/call_stub.h"
#include "target/sandbox.h"
#include "target/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

enum {
    MOST_ENTRIES_AT_ONCE = 8, /* the thread may be on a coroutine's small stack */
    LARGEST_TRANSFER = 0x7ffff000,
};

enum shape { SHAPE_BUFFER, SHAPE_VECTOR, SHAPE_MESSAGE, SHAPE_COUNT_ONLY };
enum direction { SENDS, RECEIVES, MAKES_RANDOM };
enum { NO_FLAGS = 0 };

struct transfer_call {
    long number;
    enum shape shape;
    enum direction direction;
    unsigned data, size, flags; /* the indices of those arguments */
};

static const struct transfer_call calls[] = {
    {SYS_write, SHAPE_BUFFER, SENDS, 1, 2, NO_FLAGS},
    {SYS_sendto, SHAPE_BUFFER, SENDS, 1, 2, 3},
    {SYS_writev, SHAPE_VECTOR, SENDS, 1, 2, NO_FLAGS},
    {SYS_sendmsg, SHAPE_MESSAGE, SENDS, 1, 0, 2},
    {SYS_sendfile, SHAPE_COUNT_ONLY, SENDS, 0, 3, NO_FLAGS},
    {SYS_read, SHAPE_BUFFER, RECEIVES, 1, 2, NO_FLAGS},
    {SYS_pread64, SHAPE_BUFFER, RECEIVES, 1, 2, NO_FLAGS},
    {SYS_readv, SHAPE_VECTOR, RECEIVES, 1, 2, NO_FLAGS},
    {SYS_recvfrom, SHAPE_BUFFER, RECEIVES, 1, 2, 3},
    {SYS_recvmsg, SHAPE_MESSAGE, RECEIVES, 1, 0, 2},
    {SYS_getrandom, SHAPE_BUFFER, MAKES_RANDOM, 0, 1, NO_FLAGS},
};

/* What goes on the thread's stack. The vector ends with its last entry. */
struct remainder {
    struct transfer_frame frame;
    struct msghdr message;
    struct iovec vector[UIO_MAXIOV];
};

/* The same for a thread that is asked. */
struct question {
    struct transfer_frame frame;
    stack_t stack;
};

struct plan {
    const struct transfer_call *call;
    struct saved_registers next; /* with the arguments for the rest */
    struct remainder rest;
    uint64_t place; /* of `rest` on the stack */
    size_t size;
};

static const struct transfer_call *find_call(int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom. */
static bool is_endless_device(dev_t device)
{
    return device == makedev(1, 5) || (device >= makedev(1, 7) && device <= makedev(1, 9));
}

/* Whether this call, left alone, moves all that was asked for. */
static bool would_finish(pid_t tid, const struct transfer_call *call,
                         const struct saved_registers *saved)
{
    if (call->direction == MAKES_RANDOM)
        return true;
    const int fd = (int)stopped_call_argument(saved, 0);
    const uint64_t flags = call->flags ? stopped_call_argument(saved, call->flags) : 0;
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if ((flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_FASTOPEN)) || stat(path, &file) != 0)
        return false;
    const bool is_device = S_ISCHR(file.st_mode);
    if (is_device && is_endless_device(file.st_rdev))
        return true;
    if (call->direction == RECEIVES)
        return (flags & MSG_WAITALL) && descriptor_is_blocking(tid, fd) &&
               descriptor_socket(tid, fd).is_stream;
    const bool is_stream = S_ISSOCK(file.st_mode) || (call->shape != SHAPE_COUNT_ONLY &&
                                                      (S_ISFIFO(file.st_mode) || is_device));
    return is_stream && descriptor_is_blocking(tid, fd);
}

/* Leaves in `vector` the next entries after the first `done` bytes, and returns their number. */
static size_t remaining_vector(pid_t tid, uint64_t address, uint64_t count, uint64_t done,
                               struct iovec *vector)
{
    if (count > UIO_MAXIOV ||
        target_read(tid, address, vector, count * sizeof *vector) != count * sizeof *vector)
        return 0;
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < MOST_ENTRIES_AT_ONCE; i++) {
        const size_t skipped = MIN(done, vector[i].iov_len);
        done -= skipped;
        if (skipped < vector[i].iov_len)
            vector[kept++] = (struct iovec){(void *)((uintptr_t)vector[i].iov_base + skipped),
                                            vector[i].iov_len - skipped};
    }
    return kept;
}

static bool plan_arguments(pid_t tid, struct plan *plan)
{
    const struct transfer_call *const call = plan->call;
    struct saved_registers *const next = &plan->next;
    struct remainder *const rest = &plan->rest;
    const uint64_t done = (uint64_t)stopped_call_result(next);
    uint64_t data = stopped_call_argument(next, call->data);
    uint64_t count = stopped_call_argument(next, call->size);
    if (call->shape == SHAPE_MESSAGE) {
        if (target_read(tid, data, &rest->message, sizeof rest->message) != sizeof rest->message)
            return false;
        /* Descriptors that came with the rest would have nowhere to go. */
        if (call->direction == RECEIVES && rest->message.msg_control)
            return false;
        data = (uintptr_t)rest->message.msg_iov;
        count = rest->message.msg_iovlen;
    }
    const bool has_vector = call->shape == SHAPE_VECTOR || call->shape == SHAPE_MESSAGE;
    count = has_vector ? remaining_vector(tid, data, count, done, rest->vector)
                       : MIN(count, LARGEST_TRANSFER) - MIN(count, done);
    plan->size = has_vector ? offsetof(struct remainder, vector) + count * sizeof rest->vector[0]
                            : sizeof rest->frame;
    plan->place = call_stub_frame_place(next, plan->size);
    const uint64_t vector = plan->place + offsetof(struct remainder, vector);
    if (call->shape == SHAPE_MESSAGE) {
        /* Descriptors that travel with the message went with its first part. */
        rest->message = (struct msghdr){.msg_iov = (void *)vector, .msg_iovlen = count};
        stopped_call_set_argument(next, call->data,
                                  plan->place + offsetof(struct remainder, message));
        return count > 0;
    }
    if (call->shape != SHAPE_COUNT_ONLY)
        stopped_call_set_argument(next, call->data, has_vector ? vector : data + done);
    stopped_call_set_argument(next, call->size, count);
    return count > 0;
}

/* False if the call is no transfer, or nothing is left of it. */
static bool plan_remainder(pid_t tid, const struct saved_registers *saved, struct plan *plan)
{
    plan->call = find_call(stopped_call_number(saved));
    if (!plan->call || stopped_call_result(saved) <= 0)
        return false;
    plan->next = *saved;
    plan->rest.message = (struct msghdr){0};
    transfer_frame_save(saved, &plan->rest.frame);
    return plan_arguments(tid, plan);
}

/* A handler on a stack of its own leaves its frame where only the thread can tell. What it returned
 * would be taken for the first argument, and the rest would go to another descriptor. */
static bool needs_question(pid_t tid, const struct saved_registers *saved)
{
    struct proc_status status;
    if (!stopped_call_is_inferred(saved) || !proc_read_status(tid, &status))
        return false;
    for (int signal = 1; signal < NSIG; signal++)
        if (status.caught >> (signal - 1) & 1 && !signal_may_be_fault(signal))
            return true;
    return false;
}

static enum call_repair ask(pid_t tid, uint64_t stub, struct saved_registers *saved)
{
    struct question question = {0};
    const uint64_t place = call_stub_frame_place(saved, sizeof question);
    transfer_frame_save(saved, &question.frame);
    if (!target_write(tid, place, &question, sizeof question))
        return CALL_CUT_SHORT;
    stopped_call_set_argument(saved, 0, 0);
    stopped_call_set_argument(saved, 1, place + offsetof(struct question, stack));
    transfer_stub_enter(saved, SYS_sigaltstack, stub, place);
    return CALL_IN_DOUBT;
}

uint64_t transfer_answer(pid_t tid, const struct saved_registers *exit)
{
    struct question question;
    if (target_read(tid, stopped_sp(exit), &question, sizeof question) != sizeof question)
        return 0;
    return (uintptr_t)question.stack.ss_sp + question.stack.ss_size;
}

enum call_repair transfer_continue(pid_t tid, struct saved_registers *saved)
{
    struct plan plan;
    /* A signal with a handler would have cut the call short anyway. */
    if (stopped_call_lacks_argument(saved) || !plan_remainder(tid, saved, &plan) ||
        !would_finish(tid, plan.call, saved) || proc_handler_is_due(tid) ||
        (stopped_call_is_inferred(saved) &&
         stopped_call_find_signal_frame(saved, stopped_sp(saved), target_reader, &tid)))
        return CALL_UNHARMED;
    const bool can_return = transfer_stub_can_return(stopped_pc(saved), target_reader, &tid);
    const uint64_t stub = can_return ? call_stub_install(tid) : 0;
    if (stub && needs_question(tid, saved))
        return sandbox_of(tid) == SANDBOX_NONE ? ask(tid, stub, saved) : CALL_CUT_SHORT;
    if (!stub || !target_write(tid, plan.place, &plan.rest, plan.size))
        return CALL_CUT_SHORT;
    transfer_stub_enter(&plan.next, plan.call->number, stub, plan.place);
    *saved = plan.next;
    return CALL_CONTINUED;
}

/* A socket reports these once. If that were lost, the next send would raise SIGPIPE instead. */
static bool is_end_of_sending(int64_t number, int64_t result)
{
    return find_call(number)->direction == SENDS &&
           (result == -ECONNRESET || result == -ECONNABORTED || result == -ETIMEDOUT ||
            result == -EHOSTUNREACH || result == -ENETUNREACH);
}

bool transfer_leave(pid_t tid, int64_t number, int64_t result, struct saved_registers *saved)
{
    struct transfer_frame frame;
    if (target_read(tid, stopped_sp(saved), &frame, sizeof frame) != sizeof frame)
        return false;
    transfer_frame_restore(&frame, number, (uint64_t)MAX(result, 0), saved);
    if (is_end_of_sending(number, result))
        stopped_call_set_result(saved, result);
    return true;
}
