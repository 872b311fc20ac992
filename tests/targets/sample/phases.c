/* Usage: phases [SECONDS]. Takes turns of 1 to 3 ms in user code, in `read` and asleep, and prints
 * the CPU time of the first two and the length of the third. It fails if a read comes back short.
 */
#include "timing.h"

#include <fcntl.h>
#include <unistd.h>

static char buffer[1 << 20];
static int zero;

KEEP static void in_user(double seconds)
{
    spin_for(seconds);
}

KEEP static void in_read(double seconds)
{
    for (const double end = now() + seconds; now() < end;)
        if (read(zero, buffer, sizeof buffer) != sizeof buffer)
            exit(1);
}

KEEP static void in_sleep(double seconds)
{
    nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
}

int main(int argc, char **argv)
{
    void (*const functions[])(double) = {in_user, in_read, in_sleep};
    double spent[3] = {0};
    unsigned seed = 1;
    zero = open("/dev/zero", O_RDONLY);
    for (const double end = now() + argument(argc, argv, 1, 1); now() < end;) {
        for (int i = 0; i < 3; i++) {
            const clockid_t clock =
                functions[i] == in_sleep ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
            const double start = seconds_on(clock);
            functions[i](1e-3 + 2e-3 * rand_r(&seed) / RAND_MAX);
            spent[i] += seconds_on(clock) - start;
        }
    }
    printf("in_user %f\nin_read %f\nin_sleep %f\n", spent[0], spent[1], spent[2]);
    return 0;
}
