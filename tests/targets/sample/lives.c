/* Usage: lives SECONDS MICROSECONDS. Starts one thread after another. Each spends that long in
 * `first`, and half as long in `second` and in `third`. */
#include "timing.h"

#include <pthread.h>

static double length;

KEEP static void first(void)
{
    spin_for(length);
}

KEEP static void second(void)
{
    spin_for(length / 2);
}

KEEP static void third(void)
{
    spin_for(length / 2);
}

static void *live(void *unused)
{
    first();
    second();
    third();
    return unused;
}

int main(int argc, char **argv)
{
    length = argument(argc, argv, 2, 700) / 1e6;
    for (const double end = now() + argument(argc, argv, 1, 1); now() < end;) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, live, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
    }
    return 0;
}
