/* The time-out of the system call that a stopped thread is in. A tracer that restarts one wait
 * again and again must end it itself. */
#pragma once

#include "arch/arch.h"

struct time_out {
    uint64_t ns;       /* 0 if there is none, or it is hidden */
    int64_t result;    /* of the call when it runs out */
    int hidden_option; /* the socket option that holds it, if only the thread may read that */
};

/* Whether `fd` is a socket that has a time-out for call `number`, or hides whether it has. */
bool time_out_may_be_set(pid_t tid, int fd, int64_t number);
struct time_out time_out_of_call(pid_t tid, const struct saved_registers *saved);

/* For a thread at the entry of a call whose time-out is hidden: it reads `option` instead. Without
 * a tracer it would then make its own call. False if that cannot safely be done. */
bool time_out_ask(pid_t tid, const struct saved_registers *entry, int option);
/* At the exit that follows; 0 if there is no time-out. The registers are the caller's to restore.
 */
uint64_t time_out_answer(pid_t tid, const struct saved_registers *exit);
