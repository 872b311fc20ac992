/* Two threads each update their own half of a table, at random, for a set CPU time. */
#include "sample/timing.h"

#include <pthread.h>

enum { HALF = 1 << 22, BATCH = 1 << 20 };

static const double SECONDS = 0.25;

static volatile int table[2 * HALF];

static void *update(void *half)
{
    volatile int *const words = table + (half ? HALF : 0);
    unsigned long state = 1;
    for (long i = 0; i % BATCH || seconds_on(CLOCK_THREAD_CPUTIME_ID) < SECONDS; i++) {
        state = state * 0x5851f42d4c957f2d + 1;
        words[(state >> 40) % HALF] += 1;
    }
    return half;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, update, &other);
    update(NULL);
    return pthread_join(other, NULL);
}
