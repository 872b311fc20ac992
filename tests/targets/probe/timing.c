/* Measures its own functions from inside and from outside. The truth lies between the two, even on
 * a busy machine. Prints `elapsed FUNCTION INSIDE OUTSIDE`, and the same for `cpu`. */
#include "probe/truth.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 10, BRIEF_CALLS = 500, DEPTH = 5 };

struct measure {
    _Atomic int64_t elapsed, cpu;
};

static struct measure spinning[2], sleeping[2], recursing[2], brief[2];

#define MEASURED(measure, work) \
    do { \
        const int64_t start = now_ns(), cpu_start = read_clock(CLOCK_THREAD_CPUTIME_ID); \
        work; \
        (measure).cpu += read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_start; \
        (measure).elapsed += now_ns() - start; \
    } while (0)

PROBED void spins(void)
{
    MEASURED(spinning[0], spin_ns(1000000));
}

PROBED void sleeps(void)
{
    MEASURED(sleeping[0], usleep(3000));
}

PROBED void recurses(int depth)
{
    if (depth == DEPTH) {
        MEASURED(recursing[0], recurses(depth - 1));
    } else if (depth) {
        spin_ns(200000);
        recurses(depth - 1);
    }
    BARRIER();
}

PROBED void takes_ten_microseconds(void)
{
    const int64_t start = now_ns();
    spin_ns(10000);
    brief[0].elapsed += now_ns() - start;
}

PROBED void *worker(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        MEASURED(spinning[1], spins());
        MEASURED(sleeping[1], sleeps());
        MEASURED(recursing[1], recurses(DEPTH));
    }
    for (int i = 0; i < BRIEF_CALLS; i++) {
        const int64_t start = now_ns();
        takes_ten_microseconds();
        brief[1].elapsed += now_ns() - start;
    }
    return unused;
}

static void tell(const char *name, const struct measure *measure)
{
    printf("elapsed %s %ld %ld\n", name, (long)measure[0].elapsed, (long)measure[1].elapsed);
    if (measure[0].cpu)
        printf("cpu %s %ld %ld\n", name, (long)measure[0].cpu, (long)measure[1].cpu);
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    expect_calls("spins", THREADS * ROUNDS);
    expect_calls("sleeps", THREADS * ROUNDS);
    expect_calls("recurses", THREADS * ROUNDS * (DEPTH + 1));
    expect_calls("takes_ten_microseconds", THREADS * BRIEF_CALLS);
    tell("spins", spinning);
    tell("sleeps", sleeping);
    tell("recurses", recursing);
    tell("takes_ten_microseconds", brief);
    return 0;
}
