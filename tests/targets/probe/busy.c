/* Eight threads that check their own results, in tiny functions, in malloc, and in signal handlers
 * that linger. Each line of input makes it call `on_request` 100 times; it ends with its input. */
#include "probe/truth.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 8 };
static atomic_int is_over;

long three_bytes(long), loops_to_entry(long), loops_to_third_byte(long), shares_return(long);

PROBED long mixes(long value)
{
    BARRIER();
    return value * 31 + 7;
}

PROBED void on_request(void)
{
    BARRIER();
}

static void linger(int signal)
{
    CHECK(mixes(signal) == signal * 31 + 7);
    usleep(500);
}

static void *work(void *unused)
{
    for (long i = 0; !is_over; i++) {
        const long n = i % 50 + 1;
        CHECK(three_bytes(n) == n && loops_to_entry(n) == 0 && shares_return(-n) == n);
        CHECK(loops_to_third_byte(n) == n * (n + 1) / 2 && mixes(i) == i * 31 + 7);
        char *volatile text = malloc(40 * n);
        snprintf(text, 40, "%ld", i);
        CHECK(strtol(text, NULL, 10) == i);
        free(text);
    }
    return unused;
}

static void *interrupt(void *threads)
{
    for (int i = 0; !is_over; i++) {
        pthread_kill(((pthread_t *)threads)[i % THREADS], SIGUSR1);
        usleep(1000);
    }
    return NULL;
}

static void *start_work(void *barrier)
{
    void *volatile first = malloc(1); /* maps the thread's arena */
    free(first);
    pthread_barrier_wait(barrier);
    CHECK(nice(19) >= 0);
    return work(NULL);
}

int main(void)
{
    pthread_t threads[THREADS + 1];
    pthread_barrier_t started;
    pthread_barrier_init(&started, NULL, THREADS + 1);
    signal(SIGUSR1, linger);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, start_work, &started);
    pthread_barrier_wait(&started);
    pthread_create(&threads[THREADS], NULL, interrupt, threads);
    for (pause_for_test(); !feof(stdin); pause_for_test())
        for (int i = 0; i < 100; i++)
            on_request();
    is_over = 1;
    for (int i = THREADS; i >= 0; i--)
        pthread_join(threads[i], NULL);
    puts("all results were right");
    return 0;
}
