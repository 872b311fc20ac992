/* Usage: stall SECONDS AT MILLISECONDS compute|sleep|lock
 * A service that works and waits by turns, and stalls once, AT seconds after its start. With "lock"
 * four workers serve, and the main thread sleeps with their lock; that stall begins when the third
 * of them has come to it. It prints when the stall began and ended, in seconds since 1970. */
#include "timing.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS = 4 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static double end, stall_began, stall_ended;
static double arrivals[WORKERS];
static unsigned arrival_count;

KEEP static void parse(void)
{
    spin_for(0.0002);
}

KEEP static void render(void)
{
    spin_for(0.0003);
}

KEEP static void rebuild_table(double seconds, int sleeps)
{
    stall_began = seconds_on(CLOCK_REALTIME);
    if (sleeps)
        usleep((useconds_t)(seconds * 1e6));
    else
        spin_for(seconds);
    stall_ended = seconds_on(CLOCK_REALTIME);
}

KEEP static void serve(void)
{
    parse();
    render();
    usleep(500);
}

KEEP static void look_up(void)
{
    const double arrived = seconds_on(CLOCK_REALTIME);
    pthread_mutex_lock(&table_lock);
    if (arrived < stall_ended)
        arrivals[arrival_count++ % WORKERS] = arrived;
    pthread_mutex_unlock(&table_lock);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    while (now() < end) {
        look_up();
        parse();
        usleep(800);
    }
    return unused;
}

static int compare_times(const void *left, const void *right)
{
    return *(const double *)left < *(const double *)right ? -1 : 1;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    const double at = now() + strtod(argv[2], NULL), length = strtod(argv[3], NULL) / 1000;
    end = now() + strtod(argv[1], NULL);
    if (strcmp(argv[4], "lock") == 0) {
        pthread_t workers[WORKERS];
        for (int i = 0; i < WORKERS; i++)
            pthread_create(&workers[i], NULL, work, NULL);
        usleep((useconds_t)((at - now()) * 1e6));
        pthread_mutex_lock(&table_lock);
        rebuild_table(length, 1);
        pthread_mutex_unlock(&table_lock);
        for (int i = 0; i < WORKERS; i++)
            pthread_join(workers[i], NULL);
        qsort(arrivals, WORKERS, sizeof *arrivals, compare_times);
        stall_began = arrivals[WORKERS - 2];
    }
    while (now() < end) {
        serve();
        if (stall_began == 0 && now() >= at)
            rebuild_table(length, strcmp(argv[4], "sleep") == 0);
    }
    printf("began %.6f\nended %.6f\n", stall_began, stall_ended);
    return 0;
}
