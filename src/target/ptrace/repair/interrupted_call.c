#include "target/ptrace/repair/interrupted_call.h"

#include "target/ptrace/repair/transfer.h"

#include <errno.h>
#include <sys/syscall.h>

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
