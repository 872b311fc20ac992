/* Two threads contend for a lock and own memory when the program exits. It leaks nothing. */
#include "timing.h"

#include <pthread.h>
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

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, work, NULL);
    usleep(400000);
    return 0;
}
