#include "target/group_witness.h"

#include "base/memory.h"
#include "target/own_name.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CLOSED_ONE_BY_ONE = 1024, LONGEST_SILENCE_SECONDS = 5, SENDER_DELAY_MS = 100 };

static bool take_signal(int signals, pid_t senders[NSIG], int wait_ms)
{
    struct signalfd_siginfo info;
    if (poll(&(struct pollfd){signals, POLLIN}, 1, wait_ms) <= 0 ||
        read(signals, &info, sizeof info) != sizeof info)
        return false;
    senders[info.ssi_signo] = signals_sender_of(&info);
    return true;
}

/* Signals are taken as they come, or a later one would merge with one that nobody asked about. */
static _Noreturn void bear_witness(int socket)
{
    dup2(socket, STDIN_FILENO);
    if (syscall(SYS_close_range, STDOUT_FILENO, ~0U, 0) != 0)
        for (int fd = STDOUT_FILENO; fd < MOST_CLOSED_ONE_BY_ONE; fd++)
            close(fd);
    /* A signal that reached it by profkit's name would pass for one to the group. */
    own_name_hide("(witness)");
    prctl(PR_SET_DUMPABLE, 0); /* hides its executable, by which `killall PATH` picks processes */
    sigset_t held;
    sigprocmask(SIG_BLOCK, NULL, &held);
    const int signals = signalfd(-1, &held, 0);
    pid_t senders[NSIG] = {0};
    for (struct sent_signal asked;;) {
        struct pollfd both[] = {{signals, POLLIN}, {STDIN_FILENO, POLLIN}};
        if (poll(both, COUNT_OF(both), -1) <= 0 || take_signal(signals, senders, 0))
            continue;
        if (read(STDIN_FILENO, &asked, sizeof asked) != sizeof asked)
            _exit(0);
        while (senders[asked.number] != asked.sender &&
               take_signal(signals, senders, SENDER_DELAY_MS))
            continue;
        const bool saw = senders[asked.number] == asked.sender;
        senders[asked.number] = 0;
        send(STDIN_FILENO, &saw, sizeof saw, MSG_NOSIGNAL);
    }
}

struct group_witness group_witness_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct group_witness){0};
    const pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        bear_witness(ends[1]);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return (struct group_witness){0};
    }
    const struct timeval silence = {LONGEST_SILENCE_SECONDS};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence);
    return (struct group_witness){pid, ends[0]};
}

bool group_witness_saw(struct group_witness *witness, struct sent_signal signal)
{
    bool saw = false;
    /* A late answer would pass for that of the next question. */
    if (witness->pid && (send(witness->socket, &signal, sizeof signal, MSG_NOSIGNAL) <= 0 ||
                         TEMP_FAILURE_RETRY(recv(witness->socket, &saw, sizeof saw, 0)) <= 0))
        group_witness_end(witness);
    return saw;
}

void group_witness_end(struct group_witness *witness)
{
    if (!witness->pid)
        return;
    close(witness->socket);
    /* If it was killed, a tracer's loop may have reaped it, and its id may be another's. */
    if (waitpid(witness->pid, NULL, WNOHANG) == 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    *witness = (struct group_witness){0};
}
