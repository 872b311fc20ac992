/* Usage: wander [THREADS SECONDS PATHS]. One thread wanders over that many distinct stacks while
 * the others sleep. The last thing that the program does is print the monotonic clock. */
#include "rest.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { DEPTH = 20, SPINS = 20000 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Each bit of `path` picks one of two call sites. */
APART static void descend(unsigned path, int depth)
{
    if (!depth) {
        for (int i = 0; i < SPINS; i++)
            STAY();
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        descend(path >> 1, depth - 1);
        STAY();
    }
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int count, char **words)
{
    if (count == 4) {
        pthread_t thread;
        for (int i = atoi(words[1]); i > 1; i--)
            pthread_create(&thread, NULL, idle, NULL);
        const double end = now() + atof(words[2]);
        for (unsigned path = 0; now() < end; path++)
            descend(path % (unsigned)atoi(words[3]), DEPTH);
    }
    printf("%.6f\n", now());
    return 0;
}
