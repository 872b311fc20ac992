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

/* Faults are passed on, since a virtual machine causes them on purpose. */
static inline bool resume_to_stop(pid_t pid, enum __ptrace_request request)
{
    long fault = 0;
    do {
        int status = 0;
        if (ptrace(request, pid, NULL, fault) || waitpid(pid, &status, 0) != pid ||
            !WIFSTOPPED(status))
            return false;
        fault = WSTOPSIG(status);
    } while (fault == SIGSEGV || fault == SIGILL);
    return true;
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
                   resume_to_stop(pid, PTRACE_CONT)
               ? pid
               : 0;
}

static inline bool step_once(pid_t pid, struct saved_registers *out)
{
    return resume_to_stop(pid, PTRACE_SINGLESTEP) && saved_registers_read(pid, out);
}
