/* Usage: deep_phases SECONDS. Under 140 kB of stack, takes turns in user code and in `read` for
 * that much CPU time, and prints the CPU time of each. */
#include "timing.h"

#include <fcntl.h>
#include <unistd.h>

static char buffer[1 << 20];

KEEP static void in_user(void)
{
    count_to(3000000);
}

KEEP static void in_read(int zero)
{
    for (int i = 0; i < 40; i++)
        if (read(zero, buffer, sizeof buffer) != sizeof buffer)
            exit(1);
}

KEEP static void bottom(double seconds)
{
    const int zero = open("/dev/zero", O_RDONLY);
    double user = 0, start = 0;
    while ((start = seconds_on(CLOCK_THREAD_CPUTIME_ID)) < seconds) {
        in_user();
        user += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
        in_read(zero);
    }
    printf("in_user %f\nin_read %f\n", user, start - user);
}

KEEP static int descend(int frames, double seconds)
{
    volatile char padding[272];
    padding[0] = (char)frames;
    if (frames > 1)
        descend(frames - 1, seconds);
    else
        bottom(seconds);
    return padding[0];
}

int main(int argc, char **argv)
{
    descend(500, argument(argc, argv, 1, 1));
    return 0;
}
