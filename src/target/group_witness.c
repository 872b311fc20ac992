#include "target/group_witness.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CLOSED_ONE_BY_ONE = 1024, LONGEST_SILENCE_SECONDS = 5 };

static const char NAME[] = "(witness)";
static const uint64_t SENDER_DELAY_NS = 100 * NS_PER_MS;

/* `pkill -f profkit` must not reach it, or that would pass for a signal to the group. The words of
 * the command line lie in one row. */
static void take_another_name(void)
{
    prctl(PR_SET_NAME, NAME);
    const int line = open("/proc/self/cmdline", O_RDONLY);
    char part[256];
    size_t size = 0;
    for (ssize_t more = 0; (more = read(line, part, sizeof part)) > 0;)
        size += (size_t)more;
    close(line);
    memset(program_invocation_name, 0, size);
    if (size >= sizeof NAME)
        memcpy(program_invocation_name, NAME, sizeof NAME);
}

static _Noreturn void bear_witness(int socket)
{
    dup2(socket, STDIN_FILENO);
    if (syscall(SYS_close_range, STDOUT_FILENO, ~0U, 0) != 0)
        for (int fd = STDOUT_FILENO; fd < MOST_CLOSED_ONE_BY_ONE; fd++)
            close(fd);
    take_another_name();
    const struct timespec delay = clock_timespec(SENDER_DELAY_NS);
    for (uint8_t signal = 0; read(STDIN_FILENO, &signal, 1) == 1;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, signal);
        const bool saw = sigtimedwait(&asked, NULL, &delay) == signal;
        send(STDIN_FILENO, &saw, sizeof saw, MSG_NOSIGNAL);
    }
    _exit(0);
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

bool group_witness_saw(const struct group_witness *witness, int signal)
{
    bool saw = false;
    return witness->pid && send(witness->socket, &(uint8_t){(uint8_t)signal}, 1, MSG_NOSIGNAL) > 0 &&
           TEMP_FAILURE_RETRY(recv(witness->socket, &saw, sizeof saw, 0)) > 0 && saw;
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
