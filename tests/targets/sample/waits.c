/* Usage: waits SECONDS [signals|variable]
 * One thread is busy while the others wait, each in its own way. With "signals" a child keeps
 * sending a signal that is ignored. With "variable" each wait is under a frame of variable size,
 * which cannot be unwound without the frame pointer. It prints "ready", and at the end, for each
 * wait, the numbers of EINTRs and of time-outs that were early or never came. SIGUSR2 ends it
 * early. */
#include "timing.h"

#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_OUT_MS = 100 };

static const struct timespec time_out = {0, TIME_OUT_MS * 1000000L};
static volatile int is_over, frame_size;
static int epoll, sockets[2];

KEEP static long in_epoll_wait(void)
{
    return epoll_wait(epoll, &(struct epoll_event){0}, 1, TIME_OUT_MS);
}
KEEP static long in_poll(void)
{
    return poll(NULL, 0, TIME_OUT_MS);
}
KEEP static long in_nanosleep(void)
{
    return nanosleep(&time_out, NULL);
}
KEEP static long in_recv(void)
{
    return recv(sockets[0], &(char){0}, 1, 0);
}

KEEP static long in_sigtimedwait(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    return sigtimedwait(&set, NULL, &time_out);
}

static struct waiter {
    const char *name;
    long (*wait)(void);
    int interrupted, mistimed;
    pthread_t thread;
    pid_t tid;
} waiters[] = {{"epoll_wait", in_epoll_wait},
               {"poll", in_poll},
               {"nanosleep", in_nanosleep},
               {"recv", in_recv},
               {"sigtimedwait", in_sigtimedwait}};

KEEP static long in_variable_frame(const struct waiter *waiter)
{
    volatile char *const room = alloca(frame_size);
    room[0] = 0;
    return waiter->wait() + room[0];
}

KEEP static void *keep_waiting(void *argument)
{
    struct waiter *const waiter = argument;
    waiter->tid = gettid();
    pthread_setname_np(pthread_self(), waiter->name);
    while (!is_over) {
        const double start = now();
        if ((frame_size ? in_variable_frame(waiter) : waiter->wait()) < 0 && errno == EINTR)
            waiter->interrupted++;
        else
            waiter->mistimed +=
                now() - start < 0.9 * TIME_OUT_MS / 1e3 || now() - start > 8 * TIME_OUT_MS / 1e3;
    }
    return NULL;
}

static void end_early(int signal)
{
    is_over = signal;
}

int main(int argc, char **argv)
{
    const size_t count = sizeof waiters / sizeof waiters[0];
    const pid_t self = getpid();
    pid_t sender = 0;
    const char *const variant = argc > 2 ? argv[2] : "";
    frame_size = strcmp(variant, "variable") == 0 ? 64 : 0;
    epoll = epoll_create1(0);
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, TIME_OUT_MS * 1000L},
               sizeof(struct timeval));
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGUSR2);
    signal(SIGUSR2, end_early);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    for (size_t i = 0; i < count; i++)
        pthread_create(&waiters[i].thread, NULL, keep_waiting, &waiters[i]);
    pthread_sigmask(SIG_UNBLOCK, &ending, NULL);
    if (strcmp(variant, "signals") == 0 && (sender = fork()) == 0) {
        /* Not at once: `fork` blocks signals, and a blocked one is queued even if ignored. */
        while (usleep(5000) == 0 && getppid() == self)
            kill(self, SIGWINCH);
        _exit(0);
    }
    puts("ready");
    fflush(stdout);

    for (const double end = now() + argument(argc, argv, 1, 1); now() < end && !is_over;) {
        spin_for(0.002);
        /* Aimed at each waiter too, since the kernel would otherwise pick the busy thread. */
        for (size_t i = 0; sender && i < count; i++)
            tgkill(self, waiters[i].tid, SIGWINCH);
    }
    is_over = 1;
    for (size_t i = 0; i < count; i++) {
        pthread_join(waiters[i].thread, NULL);
        printf("%s %d %d\n", waiters[i].name, waiters[i].interrupted, waiters[i].mistimed);
    }
    if (sender && kill(sender, SIGKILL) == 0)
        waitpid(sender, NULL, 0);
    return 0;
}
