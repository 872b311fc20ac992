/* Usage: naps SECONDS MICROSECONDS. Sleeps twenty times for that long, then once for 2 ms. */
#include "timing.h"

KEEP static void naps(long microseconds)
{
    for (int i = 0; i < 20; i++)
        nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

int main(int argc, char **argv)
{
    double napped = 0;
    for (const double end = now() + argument(argc, argv, 1, 1); now() < end;) {
        const double start = now();
        naps((long)argument(argc, argv, 2, 50));
        napped += now() - start;
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    printf("naps %f\n", napped);
    return 0;
}
