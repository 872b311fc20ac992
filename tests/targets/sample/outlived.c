/* Two threads contend for a lock and one waits. All own memory at the exit, and nothing leaks. */
#include "timing.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#ifdef WITH_HOOK
int is_turned_off(void) __asm__("__lsan_is_turned_off");
int is_turned_off(void)
{
    return 0;
}
#endif

static void *work(void *unused)
{
    for (char *volatile owned = malloc(99); owned;) {
        pthread_mutex_lock(&lock);
        spin_for(0.02);
        pthread_mutex_unlock(&lock);
        usleep(1000);
    }
    return unused;
}

static void *listen_in_vain(void *unused)
{
    char *volatile owned = malloc(77);
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, 60000);
    free(owned);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, listen_in_vain, NULL);
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, work, NULL);
    usleep(400000);
    return 0;
}
