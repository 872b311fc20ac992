/* Three stages of fixed work, beside a thread that waits. The first argument is the percentage of
 * its usual work that `parse` does; the second is the number of rounds. */
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned long result;

static inline unsigned long mix(unsigned long state, long steps)
{
    for (long i = 0; i < steps; i++)
        state = (state ^ state >> 7) * 0x9e3779b97f4a7c15; /* the hot line */
    return state;
}

__attribute__((noinline)) static void parse(long percent)
{
    unsigned long state = result;
    for (long i = 0; i < 5000 * percent; i++)
        state = (state ^ state >> 9) * 0xff51afd7ed558ccd + 1;
    result = state;
}

__attribute__((noinline)) static void check(void)
{
    result = mix(result + 1, 300000);
}

__attribute__((noinline)) static void emit(void)
{
    result = mix(result + 2, 200000);
}

static void *wait_for_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

int main(int argc, char **argv)
{
    const long percent = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    const long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 150;
    pthread_t waiter;
    pthread_mutex_lock(&lock);
    pthread_create(&waiter, NULL, wait_for_lock, NULL);
    for (long round = 0; round < rounds; round++) {
        parse(percent);
        check();
        emit();
    }
    pthread_mutex_unlock(&lock);
    return pthread_join(waiter, NULL);
}
