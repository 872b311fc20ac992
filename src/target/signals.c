#include "target/signals.h"

#include "base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int changed_signals[] = {SIGPIPE, SIGXFSZ, SIGCHLD};

static struct {
    int fd;
    sigset_t held;
    sigset_t given_mask;
    struct sigaction given_actions[COUNT_OF(changed_signals)];
    struct rlimit given_files;
    unsigned counts[NSIG];
    pid_t outstanding_from[NSIG];
    bool end_requested;
} state = {.fd = -1};

static bool is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void apply_held(void)
{
    pthread_sigmask(SIG_BLOCK, &state.held, NULL);
    state.fd = signalfd(state.fd, &state.held, SFD_NONBLOCK | SFD_CLOEXEC);
}

int signals_hold(void)
{
    if (state.fd >= 0)
        return state.fd;
    pthread_sigmask(SIG_BLOCK, NULL, &state.given_mask);
    for (size_t i = 0; i < COUNT_OF(changed_signals); i++) {
        /* An inherited SIG_IGN for SIGCHLD would lose the command's exit status. */
        const struct sigaction action = {.sa_handler =
                                             changed_signals[i] == SIGCHLD ? SIG_DFL : SIG_IGN};
        sigaction(changed_signals[i], &action, &state.given_actions[i]);
    }
    getrlimit(RLIMIT_NOFILE, &state.given_files);
    const rlim_t most_files = state.given_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most_files, most_files});

    sigemptyset(&state.held);
    sigaddset(&state.held, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaddset(&state.held, ending_signals[i]);
    if (is_ignored(SIGHUP)) /* nohup */
        sigdelset(&state.held, SIGHUP);
    apply_held();
    return state.fd;
}

void signals_hold_also(int signal)
{
    signals_hold();
    sigaddset(&state.held, signal);
    apply_held();
}

void signals_release(int signal)
{
    sigdelset(&state.held, signal);
    apply_held();
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    if (!sigismember(&state.given_mask, signal))
        pthread_sigmask(SIG_UNBLOCK, &one, NULL);
}

pid_t signals_sender_of(const struct signalfd_siginfo *info)
{
    return info->ssi_code == SI_KERNEL ? SENDER_KERNEL : (pid_t)info->ssi_pid ?: SENDER_OUTSIDE_NAMESPACE;
}

static void record(const struct signalfd_siginfo *info)
{
    state.counts[info->ssi_signo]++;
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        if (ending_signals[i] == (int)info->ssi_signo) {
            state.end_requested = true;
            /* The terminal's keys reach the whole job; its hang-up only the session's leader. */
            if (info->ssi_code != SI_KERNEL || info->ssi_signo == SIGHUP)
                state.outstanding_from[info->ssi_signo] = signals_sender_of(info);
        }
    }
}

bool signals_poll(void)
{
    struct signalfd_siginfo infos[8];
    for (ssize_t size = sizeof infos; size == sizeof infos;) {
        size = read(state.fd, infos, sizeof infos);
        for (ssize_t i = 0; i < size / (ssize_t)sizeof infos[0]; i++)
            record(&infos[i]);
    }
    return state.end_requested;
}

bool signals_end_requested(void)
{
    return state.end_requested;
}

unsigned signals_take_count(int signal)
{
    const unsigned count = state.counts[signal];
    state.counts[signal] = 0;
    return count;
}

struct sent_signal signals_next_ending(void)
{
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        if (state.outstanding_from[ending_signals[i]])
            return (struct sent_signal){ending_signals[i],
                                        state.outstanding_from[ending_signals[i]]};
    return (struct sent_signal){0};
}

void signals_dismiss(int signal)
{
    state.outstanding_from[signal] = 0;
}

void signals_restore(void)
{
    if (state.fd < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(changed_signals); i++)
        sigaction(changed_signals[i], &state.given_actions[i], NULL);
    setrlimit(RLIMIT_NOFILE, &state.given_files);
    pthread_sigmask(SIG_SETMASK, &state.given_mask, NULL);
}
