/* Usage: shares SECONDS [THREADS]
 * Spends 50, 30 and 20% of that much CPU time, on each thread, in three functions. They take turns
 * every millisecond, which would fool a sampler with a round period. Prints the true shares. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline, noclone))

static double seconds, spent[3];
static long steps_in_a_millisecond = 2000000;
static volatile unsigned long result;

static APART unsigned long half(unsigned long x, long steps)
{
    for (long i = 0; i < steps; i++) /* the loop of half */
        x = x * x + 3;               /* the loop of half */
    return x;
}

static APART unsigned long third(unsigned long x, long steps)
{
    for (long i = 0; i < steps; i++)
        x = x * x + 5;
    return x;
}

static APART unsigned long fifth(unsigned long x, long steps)
{
    for (long i = 0; i < steps; i++)
        x = x * x + 7;
    return x;
}

static double cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static APART void *work(void *is_first)
{
    unsigned long (*const parts[])(unsigned long, long) = {half, third, fifth};
    const long tenths[] = {5, 3, 2};
    double before = cpu_time();
    for (const double end = before + seconds; before < end;) {
        for (int i = 0; i < 3; i++) {
            result = parts[i](result, steps_in_a_millisecond * tenths[i] / 10);
            const double after = cpu_time();
            if (is_first)
                spent[i] += after - before;
            before = after;
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    const double start = cpu_time();
    result = half(result, steps_in_a_millisecond);
    spent[0] = cpu_time() - start;
    steps_in_a_millisecond = (long)((double)steps_in_a_millisecond * 0.001 / spent[0]);
    pthread_t others[8];
    const long other_count = argc > 2 ? (strtol(argv[2], NULL, 10) - 1) % 8 : 0;
    for (long i = 0; i < other_count; i++)
        pthread_create(&others[i], NULL, work, NULL);
    work(&seconds);
    for (long i = 0; i < other_count; i++)
        pthread_join(others[i], NULL);
    const double total = (spent[0] + spent[1] + spent[2]) / 100;
    printf("%.2f %.2f %.2f\n", spent[0] / total, spent[1] / total, spent[2] / total);
    return 0;
}
