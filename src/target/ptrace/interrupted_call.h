/* Undoes what a ptrace stop does to the system call that it interrupts, for any tracer.
 *
 * Some waits (epoll_wait, sigtimedwait, sockets with time-outs) fail with EINTR after a stop, and
 * a large blocking transfer returns early. Both also happen when a traced thread is woken by a
 * signal that it ignores. */
#pragma once

#include "arch/arch.h"

enum call_repair {
    CALL_UNHARMED,
    CALL_RESTARTED, /* it starts again with its whole time-out: never stop it a second time */
    CALL_CONTINUED, /* the thread transfers the rest and then returns the total, unaided */
    CALL_CUT_SHORT, /* nothing could be done */
};

/* For a thread in an interrupt stop, or in the delivery stop of a signal that has no handler.
 * `saved` holds its registers, and gets the changes that are also written to the thread. Call it
 * last before the thread is resumed or detached. */
enum call_repair interrupted_call_repair(pid_t tid, struct saved_registers *saved);

/* The time-out of the wait that the thread is in, and the call's result when it runs out. False if
 * it has none. A tracer that restarts one wait again and again must end it itself. */
bool interrupted_call_time_out(pid_t tid, const struct saved_registers *saved, uint64_t *ns,
                               int64_t *result);
