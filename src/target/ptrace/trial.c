#include "target/ptrace/trial.h"

#include "base/file.h"
#include "target/find.h"

#include <errno.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static pid_t start_idle_child(void)
{
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        pause();
    _exit(0);
}

/* The errno of tracing `pid` from a sibling, whose end lets it go again. */
static int seize_from_sibling(pid_t pid)
{
    const pid_t sibling = fork();
    if (sibling == 0)
        _exit(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 ? 0 : errno);
    int status = 0;
    if (sibling < 0 || waitpid(sibling, &status, 0) < 0)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static int seize_from_here(pid_t pid)
{
    return ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 ? 0 : errno;
}

static struct error *try_seizing(int (*seize)(pid_t pid))
{
    const pid_t pid = start_idle_child();
    if (pid < 0)
        return error_errno(errno, "cannot start a process");
    const int errnum = seize(pid);
    struct error *const error = errnum ? ptrace_refusal_cause(pid, errnum) : NULL;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, __WALL);
    return error;
}

struct error *trial_trace_child(void)
{
    return try_seizing(seize_from_here);
}

struct error *trial_trace_stranger(void)
{
    return try_seizing(seize_from_sibling);
}

struct error *trial_fixed_addresses(void)
{
    const int before = personality(0xffffffff);
    if (before < 0 || personality((unsigned long)before | ADDR_NO_RANDOMIZE) < 0)
        return error_remedy(error_errno(errno, "the personality call fails"),
                            "In a container, allow personality in the seccomp profile.");
    personality((unsigned long)before);
    return NULL;
}
