/* Usage: large [killed|worker|sleepers]. Fills 500 MB, computes for 0.1 s and exits. It prints its
 * CPU time before the exit. With "killed" it is instead killed after 0.1 s in a system call that no
 * stop can interrupt. With "worker" a thread that has only slept makes that call. With "sleepers"
 * it has idle threads, one of which then frees the memory. */
#include "timing.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SIZE = 500 << 20, PAGE = 4096, SLEEPERS = 8 };

KEEP static void fill(void)
{
    volatile char *const bytes =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)bytes, SIZE, MADV_NOHUGEPAGE);
    for (long at = 0; at < SIZE; at += PAGE)
        bytes[at] = 1;
}

KEEP static void compute(void)
{
    spin_for(0.1);
}

static void be_killed_in_a_call(void)
{
    timer_t timer;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 100000000}}, NULL);
    if (mmap(NULL, 64L << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | MAP_NORESERVE,
             -1, 0))
        exit(1);
}

static void *sleep_then_call(void *unused)
{
    usleep(100000);
    be_killed_in_a_call();
    return unused;
}

static void *sleep_on(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "killed") == 0)
        be_killed_in_a_call();
    pthread_t worker;
    if (argc > 1 && strcmp(argv[1], "worker") == 0)
        return pthread_create(&worker, NULL, sleep_then_call, NULL) || pthread_join(worker, NULL);
    for (int i = 0; argc > 1 && i < SLEEPERS; i++)
        pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL);
    fill();
    compute();
    printf("all %f\n", seconds_on(CLOCK_THREAD_CPUTIME_ID));
    return 0;
}
