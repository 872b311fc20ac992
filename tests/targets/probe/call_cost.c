/* Usage: call_cost CALLS THREADS
 * Prints two times for one call of `callee`, in ns: CPU time in the best of five rounds on the
 * slowest thread, and the mean elapsed time.
 * -DLIBRARY builds the callee alone, and -DPROGRAM the rest. With -DCLOCKS, two bare readings of
 * the probes' clock take the place of the call. */
#include "probe/truth.h"

#include <pthread.h>

#ifdef CLOCKS
INLINE void callee(long value)
{
    (void)value;
    __asm__ volatile("rdtsc; rdtsc" ::: "rax", "rdx");
}
#elif defined(PROGRAM)
long callee(long value);
#else
PROBED long callee(long value)
{
    __asm__ volatile("lea 1(%0), %0; lea -1(%0), %0" : "+r"(value));
    return value;
}
#endif

#ifndef LIBRARY
enum { ROUNDS = 5, MOST_THREADS = 8 };
static long calls;

static void *measure(void *result)
{
    double *const best = result;
    for (int round = 0; round < ROUNDS; round++) {
        const int64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
        for (long i = 0; i < calls / ROUNDS; i++)
            callee(i);
        const double ns = (double)(read_clock(CLOCK_THREAD_CPUTIME_ID) - start) * ROUNDS / calls;
        *best = round && *best < ns ? *best : ns;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    calls = atol(argv[1]);
    const int count = atoi(argv[2]);
    pthread_t threads[MOST_THREADS];
    double results[MOST_THREADS] = {0}, slowest = 0;
    CHECK(count <= MOST_THREADS);
    const int64_t start = now_ns();
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, measure, &results[i]);
    measure(&results[0]);
    for (int i = 0; i < count; i++) {
        if (i)
            pthread_join(threads[i], NULL);
        slowest = results[i] > slowest ? results[i] : slowest;
    }
    printf("%f %f\n", slowest, (double)(now_ns() - start) / calls);
    return 0;
}
#endif
