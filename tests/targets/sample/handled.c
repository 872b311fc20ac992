/* Calls that a signal handler ends early, beside those that a stop does.
 * Usage: handled once|own_stack SECONDS
 * The first prints how many waits failed, and the second how many bytes went to the wrong pipe. */
#include "timing.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bystander[2];

/* What it leaves in the result's register looks like the first argument of a write. */
static int on_alarm(void)
{
    return bystander[1];
}

static void handle_alarm(int flags)
{
    const struct sigaction action = {.sa_handler = (void (*)(int))(void (*)(void))on_alarm,
                                     .sa_flags = flags};
    sigaction(SIGALRM, &action, NULL);
}

/* Every wait has the same registers as the one that the handler has ended. `syscall` saves no
 * return address on aarch64, so each takes a stop there. */
KEEP static void wait_after_one_signal(double seconds)
{
    static struct epoll_event event;
    static volatile int failures, rounds;
    const int set = epoll_create1(0);
    rounds = (int)(seconds * 50);
    handle_alarm(0);
    ualarm(50000, 0);
    while (rounds-- > 0)
        failures += syscall(SYS_epoll_pwait, set, &event, 1, 20, NULL, 0) < 0;
    printf("%d\n", failures);
}

static void write_among_signals(double seconds)
{
    static char bytes[1 << 20], stack[1 << 16];
    int data[2], astray = 0;
    if (pipe(data) != 0)
        exit(1);
    if (!fork()) {
        close(data[1]);
        while (read(data[0], bytes, sizeof bytes) > 0)
            continue;
        _exit(0);
    }
    fcntl(bystander[1], F_SETPIPE_SZ, (int)sizeof bytes);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    handle_alarm(SA_ONSTACK);
    for (const double end = now() + seconds; !astray && now() < end;) {
        ualarm(20 + (unsigned)rand() % 50, 0);
        if (write(data[1], bytes, sizeof bytes) > 0)
            ioctl(bystander[0], FIONREAD, &astray);
    }
    ualarm(0, 0);
    printf("%d\n", astray);
}

int main(int argc, char **argv)
{
    if (argc < 3 || pipe(bystander) != 0)
        return 1;
    (strcmp(argv[1], "once") == 0 ? wait_after_one_signal
                                  : write_among_signals)(argument(argc, argv, 2, 0));
}
