/* Finishing a blocking read or write that a stop made return early. */
#pragma once

#include "arch/arch.h"
#include "target/ptrace/repair/call_repair.h"

/* If the thread's call moved less than it would have without the stop, sends it through the stub
 * for the rest. Changes `saved` and the thread's stack, but not its registers. */
enum call_repair transfer_continue(pid_t tid, struct saved_registers *saved);

/* At the exit of the call in the stub, after CALL_IN_DOUBT: the top of the thread's stack for
 * signal handlers, or 0 if it has none. */
uint64_t transfer_answer(pid_t tid, const struct saved_registers *exit);

/* For a thread that is still in the stub, making call `number`: changes `saved` as if the
 * original call had just returned. `result` is what the call in the stub gave. */
bool transfer_leave(pid_t tid, int64_t number, int64_t result, struct saved_registers *saved);
