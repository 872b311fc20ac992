/* Usage: storm [MICROSECONDS [socket]]
 * The main thread and two others wait with time-outs while a fourth is busy, and a child sends the
 * process, or only the thread that waits on a socket, an ignored signal that often. It prints
 * "ready", and when its input ends, the numbers of EINTRs, of time-outs that came early, and the
 * longest wait in ms. */
#include "timing.h"

#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_OUT_MS = 100 };
enum kind { EPOLL, SIGNAL, SOCKET, KINDS };

static atomic_int socket_thread, is_over, interrupted, early;
static double longest[KINDS];
static volatile int frame_size = 64;
static int epoll, sockets[2];

/* Under a frame of variable size, so that a sampler needs a stop for its stack. */
KEEP static long wait_once(enum kind kind)
{
    char *const room = alloca(frame_size);
    sigset_t none;
    sigemptyset(&none);
    if (kind == EPOLL)
        return epoll_wait(epoll, (struct epoll_event *)room, 1, TIME_OUT_MS);
    if (kind == SIGNAL)
        return sigtimedwait(&none, NULL, &(struct timespec){0, TIME_OUT_MS * 1000000L});
    return recv(sockets[0], room, 1, 0);
}

static void *keep_waiting(void *argument)
{
    const enum kind kind = (enum kind)(uintptr_t)argument;
    if (kind == SOCKET)
        socket_thread = gettid();
    while (!is_over) {
        const double start = now();
        const int has_failed = wait_once(kind) < 0 && errno == EINTR;
        const double ms = (now() - start) * 1e3;
        interrupted += has_failed;
        early += !has_failed && ms < 0.9 * TIME_OUT_MS;
        longest[kind] = ms > longest[kind] ? ms : longest[kind];
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0)
            is_over = 1;
    }
    return NULL;
}

static void *keep_busy(void *argument)
{
    while (!is_over)
        spin_for(0.001);
    return argument;
}

static _Noreturn void keep_signalling(pid_t target, pid_t thread, long gap_us)
{
    prctl(PR_SET_TIMERSLACK, 1);
    usleep(20000); /* starting a thread blocks signals, and a blocked one is queued if ignored */
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    while (getppid() == target &&
           (thread ? tgkill(target, thread, SIGWINCH) : kill(target, SIGWINCH)) == 0) {
        next.tv_nsec += gap_us * 1000;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    epoll = epoll_create1(0);
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, TIME_OUT_MS * 1000L},
               sizeof(struct timeval));
    pthread_t threads[KINDS];
    for (uintptr_t kind = 0; kind < KINDS; kind++)
        pthread_create(&threads[kind], NULL, kind == EPOLL ? keep_busy : keep_waiting,
                       (void *)kind);
    while (!socket_thread)
        sched_yield();
    const pid_t self = getpid();
    const pid_t sender = argc > 1 ? fork() : -1;
    if (sender == 0)
        keep_signalling(self, argc > 2 ? socket_thread : 0, (long)argument(argc, argv, 1, 0));
    puts("ready");
    fflush(stdout);
    keep_waiting((void *)EPOLL);
    double most = 0;
    for (size_t kind = 0; kind < KINDS; kind++) {
        pthread_join(threads[kind], NULL);
        most = longest[kind] > most ? longest[kind] : most;
    }
    if (sender > 0 && kill(sender, SIGKILL) == 0)
        waitpid(sender, NULL, 0);
    printf("%d %d %.0f\n", interrupted, early, most);
    return 0;
}
