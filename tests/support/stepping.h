/* Runs a program one instruction at a time. */
#pragma once

#include "arch/arch.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static inline bool has_stopped(pid_t pid)
{
    int status = 0;
    return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);
}

/* Until it stops itself. Returns its id, or 0. */
static inline pid_t run_until_stop(char **command)
{
    const pid_t pid = fork();
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(*command, command);
        _exit(127);
    }
    return has_stopped(pid) && !ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL) &&
                   !ptrace(PTRACE_CONT, pid, NULL, NULL) && has_stopped(pid)
               ? pid
               : 0;
}

static inline bool step_once(pid_t pid, struct saved_registers *out)
{
    return !ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL) && has_stopped(pid) &&
           saved_registers_read(pid, out);
}
