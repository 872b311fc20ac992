/* Usage: contended | contended THREADS
 * Without an argument, it answers each line of its input after two threads have taken turns with
 * one lock. With one, so many threads work briefly under that lock and sleep, for ever. */
#include "timing.h"

#include <pthread.h>
#include <unistd.h>

enum { TURNS = 10, STEPS = 1000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

KEEP static void work_locked(long steps)
{
    pthread_mutex_lock(&lock);
    count_to(steps);
    pthread_mutex_unlock(&lock);
}

static void *take_turns(void *unused)
{
    for (int turn = 0; turn < TURNS; turn++)
        work_locked(STEPS);
    return unused;
}

static void *serve(void *seed)
{
    for (unsigned state = (unsigned)(uintptr_t)seed;; work_locked(STEPS / 10))
        usleep((useconds_t)(rand_r(&state) % 100000));
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t other;
    for (uintptr_t left = (uintptr_t)argument(argc, argv, 1, 0); left > 1; left--)
        pthread_create(&other, NULL, serve, (void *)left);
    if (argc > 1)
        serve(NULL);
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        pthread_create(&other, NULL, take_turns, NULL);
        take_turns(NULL);
        pthread_join(other, NULL);
        puts("done");
    }
    return 0;
}
