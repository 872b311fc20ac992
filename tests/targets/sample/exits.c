/* Usage: exits CASE. Works under a function that looks like the one that calls `main`. */
#include "timing.h"

#include <pthread.h>
#include <string.h>

KEEP static int work(void)
{
    spin_for(0.2);
    return 0;
}

KEEP static void *thread_work(void)
{
    spin_for(0.2);
    return NULL;
}

static int (*volatile chosen)(void) = work;

KEEP static void direct(void)
{
    exit(work());
}

KEEP static void indirect(void)
{
    exit(chosen());
}

KEEP static void ends_thread(void)
{
    pthread_exit(thread_work());
}

KEEP static void *thread_main(void *unused)
{
    ends_thread();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "direct") == 0)
        direct();
    if (argc > 1 && strcmp(argv[1], "indirect") == 0)
        indirect();
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    return pthread_join(thread, NULL);
}
