#include "target/stand_in.h"

#include "base/clock.h"
#include "base/text.h"
#include "target/own_name.h"
#include "target/proc.h"
#include "target/signals.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORPHAN_SIGNAL = SIGPWR, SECONDS_FOR_A_STEP = 1, POLL_US = 2000 };

static const char NAME[] = "probe-tracer";

static pid_t stand_in;
static volatile sig_atomic_t was_killed;

/* Under Yama, being its ancestor may be what lets profkit trace it. */
static bool is_descendant(pid_t pid)
{
    for (struct proc_status status; pid > 0 && proc_read_status(pid, &status); pid = status.parent)
        if (status.parent == getpid())
            return true;
    return false;
}

static bool is_probe_tracer(pid_t pid)
{
    struct proc_status status;
    return pid && proc_read_status(pid, &status) && status.state != 'Z' &&
           text_equal(status.name, NAME);
}

/* That of a run which was just killed may still be letting go. */
static void outwait_earlier_tracer(pid_t pid)
{
    const uint64_t until_ns = clock_now_ns() + SECONDS_FOR_A_STEP * NS_PER_SECOND;
    AUTO_FREE struct pid_list tids = {0};
    proc_list_threads(pid, &tids);
    struct proc_status status;
    vector_for_each (tid, &tids)
        if (proc_read_status(*tid, &status))
            while (is_probe_tracer(status.tracer) && clock_now_ns() < until_ns)
                usleep(POLL_US);
}

static void act_by_default(int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
}

static _Noreturn void stand_in_for(pid_t child)
{
    const int signals = signals_hold();
    int status = 0;
    for (struct signalfd_siginfo info; waitpid(child, &status, WNOHANG) == 0;)
        if (poll(&(struct pollfd){signals, POLLIN}, 1, -1) > 0 &&
            read(signals, &info, sizeof info) == sizeof info && info.ssi_signo != SIGCHLD)
            kill(child, (int)info.ssi_signo);
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        act_by_default(WTERMSIG(status));
        raise(WTERMSIG(status));
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static void on_orphaned(int signal)
{
    was_killed = signal;
    alarm(SECONDS_FOR_A_STEP);
    kill(getpid(), SIGTERM);
}

void stand_in_leave(pid_t target)
{
    outwait_earlier_tracer(target);
    signals_hold();
    const pid_t self = getpid();
    fflush(NULL);
    const pid_t child = is_descendant(target) ? -1 : fork();
    if (child > 0)
        stand_in_for(child);
    if (child < 0)
        return;
    stand_in = self;
    own_name_hide(NAME);
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN); /* it writes to the terminal from outside the foreground group */
    act_by_default(SIGALRM);
    act_by_default(ORPHAN_SIGNAL);
    sigaction(ORPHAN_SIGNAL, &(struct sigaction){.sa_handler = on_orphaned, .sa_flags = SA_RESTART},
              NULL);
    prctl(PR_SET_PDEATHSIG, ORPHAN_SIGNAL);
    if (getppid() != stand_in)
        on_orphaned(ORPHAN_SIGNAL);
}

bool stand_in_was_killed(void)
{
    return was_killed;
}

void stand_in_note_progress(void)
{
    if (was_killed)
        alarm(SECONDS_FOR_A_STEP);
}

bool stand_in_is_own(pid_t pid)
{
    return pid == getpid() || pid == stand_in;
}
