/* Threads in every kind of wait, under a hail of ignored signals. Each wait must time out as usual
 * and each large write must be whole. It goes on until a line of input comes. With an argument,
 * one more thread cannot be stopped until then. */
#include "probe/truth.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WAIT_MS = 30, KINDS = 7, LARGE = 1 << 20 };
static const struct timespec wait_time = {0, WAIT_MS * 1000000};
static atomic_int is_over, is_stuck;
static int epoll, idle[2], pipe_ends[2], stream[2];
static char large[LARGE];

PROBED void waits(long kind)
{
    char byte = 0;
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGRTMIN);
    const int64_t start = now_ns();
    if (kind == 0)
        CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, WAIT_MS) == 0);
    else if (kind == 1)
        CHECK(poll(NULL, 0, WAIT_MS) == 0);
    else if (kind == 2)
        CHECK(sigtimedwait(&never, NULL, &wait_time) == -1 && errno == EAGAIN);
    else if (kind == 3)
        CHECK(nanosleep(&wait_time, NULL) == 0);
    else if (kind == 4)
        CHECK(recv(idle[0], &byte, 1, 0) == -1 && errno == EAGAIN);
    else
        CHECK(write(kind == 5 ? pipe_ends[1] : stream[1], large, LARGE) == LARGE);
    CHECK(kind > 4 || now_ns() - start > (WAIT_MS - 11) * 1000000); /* less a clock tick */
}

static void *keep_waiting(void *kind)
{
    do
        waits((long)kind);
    while (!is_over);
    return NULL;
}

static void *drain(void *end)
{
    char part[1 << 16];
    while (read(*(int *)end, part, sizeof part) > 0)
        usleep(1000);
    return NULL;
}

static void *hail(void *threads)
{
    for (int i = 0;; i++) {
        pthread_kill(((pthread_t *)threads)[i % KINDS], i % 2 ? SIGWINCH : SIGUSR2);
        usleep(1000);
    }
    return NULL;
}

static void *wait_then_rest(void *kind)
{
    static atomic_int finished;
    keep_waiting(kind);
    if (++finished == KINDS) {
        puts("no wait was disturbed");
        exit(0);
    }
    for (;;)
        pause();
}

static int outlast_waits(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (is_stuck = 1; !is_over;)
        usleep(1000);
    return 0;
}

/* Not even a tracer can stop a thread while it waits for such a child. */
static void *wait_in_vfork(void *unused)
{
    static char stack[1 << 16];
    CHECK(clone(outlast_waits, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL) > 0);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[KINDS], other;
    signal(SIGUSR2, SIG_IGN);
    epoll = epoll_create1(0);
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, idle) &&
          !socketpair(AF_UNIX, SOCK_STREAM, 0, stream) && !pipe(pipe_ends));
    setsockopt(idle[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, WAIT_MS * 1000},
               sizeof(struct timeval));
    for (long kind = 0; kind < KINDS; kind++)
        pthread_create(&threads[kind], NULL, wait_then_rest, (void *)kind);
    pthread_create(&other, NULL, drain, &pipe_ends[0]);
    pthread_create(&other, NULL, drain, &stream[0]);
    pthread_create(&other, NULL, hail, threads);
    if (argc > 1 && *argv[1]) {
        pthread_create(&other, NULL, wait_in_vfork, NULL);
        while (!is_stuck)
            usleep(1000);
    }
    pause_for_test();
    is_over = 1;
    for (;;)
        pause();
}
