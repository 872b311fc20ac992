/* Usage: holders SECONDS MICROSECONDS apart|together
 * Two threads hold locks: one asleep, for about three times MICROSECONDS, and one computing, for
 * about MICROSECONDS. "apart" gives each a lock and a waiter of its own; with "together" they take
 * turns with one lock, and a third thread waits for both. After each unlock the holder goes on
 * with other work. It prints the milliseconds that the waiters spent waiting for each holder. */
#include "timing.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct cache {
    long hits;
    pthread_mutex_t lock;
} cache = {0, PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;

static struct holder {
    const char *name;
    void (*hold)(double seconds);
    double factor;
    pthread_mutex_t *lock;
    struct holder *next;
    sem_t turn, *taken;
    double unlocked, waited;
} holders[2];

static sem_t taken[2];
static double unit;
static struct holder *volatile current[2];
static volatile int is_over;

KEEP static void hold_asleep(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

KEEP static void hold_computing(double seconds)
{
    for (const double end = now() + seconds; now() < end;)
        count_to(2000);
}

KEEP static void after_unlock(double seconds)
{
    for (const double end = now() + seconds; now() < end;)
        count_to(2000);
}

static void *hold(void *argument)
{
    struct holder *const holder = argument;
    unsigned seed = (unsigned)holder->factor;
    pthread_setname_np(pthread_self(), holder->name);
    prctl(PR_SET_TIMERSLACK, 1);
    while (sem_wait(&holder->turn) == 0 && !is_over) {
        pthread_mutex_lock(holder->lock);
        current[holder->taken - taken] = holder;
        sem_post(holder->taken);
        holder->hold(unit * holder->factor * (0.5 + (double)rand_r(&seed) / RAND_MAX));
        holder->unlocked = now();
        pthread_mutex_unlock(holder->lock);
        after_unlock(unit / 2);
    }
    return NULL;
}

KEEP static void wait_for(struct holder *holder)
{
    const double began = now();
    pthread_mutex_lock(holder->lock);
    holder->waited += holder->unlocked > began ? holder->unlocked - began : 0;
    pthread_mutex_unlock(holder->lock);
}

static void *wait_on(void *semaphore)
{
    pthread_setname_np(pthread_self(), "waiter");
    while (sem_wait(semaphore) == 0 && !is_over) {
        struct holder *const holder = current[(sem_t *)semaphore - taken];
        wait_for(holder);
        sem_post(&holder->next->turn);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const int are_apart = strcmp(argv[3], "apart") == 0;
    unit = strtod(argv[2], NULL) / 1e6;
    holders[0] = (struct holder){"sleeper", hold_asleep, 3, &cache.lock, &holders[1]};
    holders[1] = (struct holder){"computer", hold_computing, 1,
                                 are_apart ? &journal_lock : &cache.lock, &holders[0]};
    pthread_t thread;
    for (int i = 0; i < 2; i++) {
        sem_init(&taken[i], 0, 0);
        sem_init(&holders[i].turn, 0, i == 0);
        holders[i].taken = &taken[are_apart ? i : 0];
    }
    for (int i = 0; i < 2; i++) {
        pthread_create(&thread, NULL, hold, &holders[i]);
        if (are_apart || i == 0)
            pthread_create(&thread, NULL, wait_on, &taken[i]);
    }
    usleep((useconds_t)(strtod(argv[1], NULL) * 1e6));
    is_over = 1;
    printf("hold_asleep %f\nhold_computing %f\n", holders[0].waited * 1e3, holders[1].waited * 1e3);
    return 0;
}
