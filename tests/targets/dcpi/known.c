/* Usage: known [forever]
 * Has an answer for every tool: it writes `written` for 600 ms of CPU time, reads `loaded` for 200,
 * and sleeps for 200. It prints how often it called its functions, and libc's rand_r. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline, noclone))

enum { WORDS = 1 << 18 };

volatile long written[WORDS], loaded[WORDS];

static APART void store_all(void)
{
    for (long i = 0; i < WORDS; i++)
        written[i] = i;
}

static APART void load_all(void)
{
    for (long i = 0; i < WORDS; i++)
        (void)loaded[i];
}

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static APART long repeat(void (*function)(void), long ms)
{
    long calls = 0;
    unsigned seed = 1;
    for (const long end = cpu_ms() + ms; cpu_ms() < end;)
        for (int i = 0; i < 4; i++, calls++, rand_r(&seed))
            function();
    return calls;
}

int main(int argc, char **argv)
{
    (void)argv;
    while (argc > 1)
        store_all();
    const long stores = repeat(store_all, 600);
    const long loads = repeat(load_all, 200);
    if (nanosleep(&(struct timespec){0, 200000000}, NULL) != 0)
        return 1;
    printf("calls store_all %ld\ncalls load_all %ld\ncalls rand_r %ld\n", stores, loads,
           stores + loads);
    return 0;
}
