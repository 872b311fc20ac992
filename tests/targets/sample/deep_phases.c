/* Usage: deep_phases SECONDS. Under 140 kB of stack, takes turns in user code, in `read` and in
 * page faults for that much CPU time, and prints the CPU time of each. */
#include "timing.h"

#include <fcntl.h>
#include <sys/mman.h>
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

KEEP static void in_faults(void)
{
    enum { SIZE = 4 << 20, PAGE = 4096 };
    static _Alignas(PAGE) volatile char pages[SIZE];
    madvise((void *)pages, SIZE, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < SIZE; i += PAGE)
        pages[i] = 1;
    madvise((void *)pages, SIZE, MADV_DONTNEED);
}

KEEP static void bottom(double seconds)
{
    const int zero = open("/dev/zero", O_RDONLY);
    double user = 0, reading = 0, start = 0;
    while ((start = seconds_on(CLOCK_THREAD_CPUTIME_ID)) < seconds) {
        in_user();
        const double middle = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        in_read(zero);
        user += middle - start;
        reading += seconds_on(CLOCK_THREAD_CPUTIME_ID) - middle;
        in_faults();
    }
    printf("in_user %f\nin_read %f\nin_faults %f\n", user, reading, start - user - reading);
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
